// Tells PccMMU when the guest writes a control register such as CR3. gem5
// shows those writes to the CPU's ISA object, and not to its MMU.

#ifndef __PCCSIM_GEM5_EXT_ISA_HH__
#define __PCCSIM_GEM5_EXT_ISA_HH__

#include <memory>

#include "arch/x86/isa.hh"
#include "params/PccISA.hh"

namespace gem5
{

class PccMMU;
class PccRetireMonitor;

class PccISA : public X86ISA::ISA
{
  public:
    explicit PccISA(const PccISAParams &p);
    ~PccISA() override;

    void setMiscReg(RegIndex idx, RegVal val) override;
    void setThreadContext(ThreadContext *_tc) override;
    void startup() override;

  private:
    PccMMU &mmu() const;
    void activate();

    std::unique_ptr<PccRetireMonitor> monitor;
    bool started = false;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_ISA_HH__
