// gem5's cache, as an L2 or an L3 that treats writes of whole lines as a real
// one does.
//
// An L3 can also put off the loading of a snapshot's lines, since a window
// uses few of them. A line is loaded when it is asked for, or when its set is
// about to evict. The cache behaves as if all had been loaded at the start.

#ifndef __PCCSIM_GEM5_EXT_OUTER_CACHE_HH__
#define __PCCSIM_GEM5_EXT_OUTER_CACHE_HH__

#include "mem/cache/cache.hh"
#include "mem/snoop_filter.hh"
#include "params/PccOuterCache.hh"

namespace gem5
{

/** Non-temporal stores have this flag, and so do the lines that they fill. */
inline bool
isNonTemporal(const Packet &pkt)
{
    return pkt.req->getFlags().isSet(Request::EVICT_NEXT);
}

class PccOuterCache : public Cache
{
  public:
    explicit PccOuterCache(const PccOuterCacheParams &p)
        : Cache(p), ownershipLatency(p.ownership_latency), ways(p.assoc),
          sets(p.size / blkSize / p.assoc)
    {}

    /**
     * Call it while the cache is empty, and only if no other can snoop it.
     * @param below The snoop filter of the crossbar on its memory side.
     */
    void allowDeferring(SnoopFilter &below);

    /** Takes a line that was last used now, unless it must be loaded at once.
     */
    bool defer(Addr line, bool dirty);

  private:
    struct Deferred
    {
        Addr line : 63;
        bool dirty : 1;
        Tick used;
    };

    struct Set
    {
        /** No fewer than its lines, with those deferred and on their way. */
        unsigned taken = 0;
        unsigned deferred = 0;
    };

    void prepareFor(Addr line);
    void load(const Deferred &line);

    bool access(PacketPtr pkt, CacheBlk *&blk, Cycles &lat,
                PacketList &writebacks) override;
    void serviceMSHRTargets(MSHR *mshr, PacketPtr pkt, CacheBlk *blk) override;

    const Tick ownershipLatency;
    const size_t ways, sets;
    SnoopFilter *filter = nullptr;
    std::vector<Set> fullness;
    /** A row for each set. */
    std::unique_ptr<Deferred[]> deferred;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_OUTER_CACHE_HH__
