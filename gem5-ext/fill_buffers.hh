// Limits how many misses an L1 cache has outstanding, from behind the cache.
//
// A gem5 cache that runs out of MSHRs refuses hits too, and O3 then replays
// every load. Give the cache MSHRs to spare and put its limit here: further
// misses wait their turn, and hits go on, as on a real core.
//
// Not modelled: a waiting miss is still sent if its load is squashed.

#ifndef __PCCSIM_GEM5_EXT_FILL_BUFFERS_HH__
#define __PCCSIM_GEM5_EXT_FILL_BUFFERS_HH__

#include "base/statistics.hh"
#include "mem/port.hh"
#include "params/PccFillBuffers.hh"
#include "sim/sim_object.hh"

namespace gem5
{

class PccFillBuffers : public SimObject
{
  public:
    explicit PccFillBuffers(const PccFillBuffersParams &p);

    Port &getPort(const std::string &if_name, PortID idx) override;

  private:
    class CpuSide : public ResponsePort
    {
      public:
        explicit CpuSide(PccFillBuffers &owner);

      private:
        AddrRangeList getAddrRanges() const override;
        Tick recvAtomic(PacketPtr pkt) override;
        void recvFunctional(PacketPtr pkt) override;
        bool recvTimingReq(PacketPtr pkt) override;
        bool recvTimingSnoopResp(PacketPtr pkt) override;
        void recvRespRetry() override;

        PccFillBuffers &owner;
    };

    class MemSide : public RequestPort
    {
      public:
        explicit MemSide(PccFillBuffers &owner);

      private:
        bool isSnooping() const override;
        void recvRangeChange() override;
        Tick recvAtomicSnoop(PacketPtr pkt) override;
        void recvFunctionalSnoop(PacketPtr pkt) override;
        void recvTimingSnoopReq(PacketPtr pkt) override;
        bool recvTimingResp(PacketPtr pkt) override;
        void recvReqRetry() override;
        void recvRetrySnoopResp() override;

        PccFillBuffers &owner;
    };

    CpuSide cpuSide;
    MemSide memSide;
    unsigned available;
    bool refused = false;

    statistics::Scalar waits;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_FILL_BUFFERS_HH__
