// A memory controller whose queue of writes is not empty when timing starts.
//
// A controller holds writes back until some dozens are waiting. With an empty
// queue, a short window would end before it had paid for any of its own. So
// the latest write-backs of the atomic CPU are queued again, which changes no
// data.

#ifndef __PCCSIM_GEM5_EXT_MEM_CTRL_HH__
#define __PCCSIM_GEM5_EXT_MEM_CTRL_HH__

#include <deque>

#include "mem/mem_ctrl.hh"
#include "params/PccMemCtrl.hh"

namespace gem5
{

class PccMemCtrl : public memory::MemCtrl
{
  public:
    explicit PccMemCtrl(const PccMemCtrlParams &p) : MemCtrl(p) {}

    void drainResume() override;

  protected:
    Tick recvAtomic(PacketPtr pkt) override;

  private:
    void queueAgain(Addr line);

    std::deque<Addr> written;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_MEM_CTRL_HH__
