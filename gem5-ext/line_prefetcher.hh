// gem5's stride prefetcher, made to train on line addresses as a real L2 does.
//
// In v24.0 it trains on byte addresses. O3 reorders the loads of a line, so
// the one that misses first varies, and a plain scan looks irregular. That is
// commoner when no TLB miss holds loads back, so it penalises huge pages.
//
// It also keeps its confidence from one physical page into the next, which a
// real L2's prefetcher does not. That favours huge pages.

#ifndef __PCCSIM_GEM5_EXT_LINE_PREFETCHER_HH__
#define __PCCSIM_GEM5_EXT_LINE_PREFETCHER_HH__

#include <vector>

#include "gem5-ext/versions.hh"
#include "mem/cache/prefetch/stride.hh"
#include "params/PccLinePrefetcher.hh"

namespace gem5
{

class PccLinePrefetcher : public prefetch::Stride
{
  public:
    explicit PccLinePrefetcher(const PccLinePrefetcherParams &p);

    void regProbeListeners() override;

    void calculatePrefetch(const PrefetchInfo &access,
                           std::vector<AddrPriority> &addresses,
                           const CacheAccessor &cache) override;

  private:
    const bool byLine;
    const bool withinPage;
    std::vector<PccListener> accesses;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_LINE_PREFETCHER_HH__
