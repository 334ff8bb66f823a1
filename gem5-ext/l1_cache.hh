// gem5's cache, in which a page walker's miss takes the next free fill buffer.
//
// PccFillBuffers makes misses queue in the cache, in order. A real core has no
// such queue: a load that finds no buffer is replayed later. A walk would
// otherwise wait behind up to a whole load queue of misses, which would make
// 4KB pages look worse than they are.

#ifndef __PCCSIM_GEM5_EXT_L1_CACHE_HH__
#define __PCCSIM_GEM5_EXT_L1_CACHE_HH__

#include "mem/cache/cache.hh"
#include "params/PccL1Cache.hh"

namespace gem5
{

class PccL1Cache : public Cache
{
  public:
    explicit PccL1Cache(const PccL1CacheParams &p)
        : Cache(p), walksFirst(p.walks_first)
    {}

  private:
    void handleTimingReqMiss(PacketPtr pkt, CacheBlk *blk, Tick forward_time,
                             Tick request_time) override;

    const bool walksFirst;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_L1_CACHE_HH__
