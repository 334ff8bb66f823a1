// Joins the CPU, the walker and the dump unit to one L1 cache. Unlike a
// crossbar it adds no latency and limits no bandwidth, so it does not slow the
// CPU.

#ifndef __PCCSIM_GEM5_EXT_PORT_MUX_HH__
#define __PCCSIM_GEM5_EXT_PORT_MUX_HH__

#include <deque>
#include <vector>

#include "mem/port.hh"
#include "params/PccPortMux.hh"
#include "sim/sim_object.hh"

namespace gem5
{

class PccPortMux : public SimObject
{
  public:
    explicit PccPortMux(const PccPortMuxParams &p);

    Port &getPort(const std::string &if_name, PortID idx) override;

  private:
    class CpuSide : public ResponsePort
    {
      public:
        CpuSide(PccPortMux &mux, unsigned index);

      private:
        AddrRangeList getAddrRanges() const override;
        Tick recvAtomic(PacketPtr pkt) override;
        void recvFunctional(PacketPtr pkt) override;
        bool recvTimingReq(PacketPtr pkt) override;
        void recvRespRetry() override;

        PccPortMux &mux;
    };

    class MemSide : public RequestPort
    {
      public:
        explicit MemSide(PccPortMux &mux);

      private:
        bool isSnooping() const override;
        Tick recvAtomicSnoop(PacketPtr pkt) override;
        void recvFunctionalSnoop(PacketPtr pkt) override;
        void recvTimingSnoopReq(PacketPtr pkt) override;
        bool recvTimingResp(PacketPtr pkt) override;
        void recvReqRetry() override;

        PccPortMux &mux;
    };

    template <class Send>
    void forSnoopers(Send send);

    std::deque<CpuSide> cpuSides;
    MemSide memSide;
    /** The port to which each requestor ID's responses go. */
    std::vector<CpuSide *> routes;
    std::deque<CpuSide *> refused;
    bool blocked = false;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_PORT_MUX_HH__
