#include "gem5-ext/line_prefetcher.hh"

namespace gem5
{

PccLinePrefetcher::PccLinePrefetcher(const PccLinePrefetcherParams &p)
    : Stride(p), byLine(p.by_line), withinPage(p.within_page)
{}

// The develop branch before v25.0 would report every hit and fill as a miss.
void
PccLinePrefetcher::regProbeListeners()
{
    if (!probeManager)
        return;
    for (const bool miss : {true, false}) {
        accesses.push_back(listenToProbe<CacheAccessProbeArg>(
            probeManager, miss ? "Miss" : "Hit",
            [this, miss](const auto &access) { probeNotify(access, miss); }));
    }
}

void
PccLinePrefetcher::calculatePrefetch(const PrefetchInfo &access,
                                     std::vector<AddrPriority> &addresses,
                                     const CacheAccessor &cache)
{
    // Doubling each page's address puts a gap between neighbouring pages, so
    // going from one to the next breaks the stride whatever the page size.
    const Addr address = access.getAddr();
    const Addr shift = withinPage ? pageAddress(address) : 0;
    const PrefetchInfo seen(
        access, (byLine ? blockAddress(address) : address) + shift);
    Stride::calculatePrefetch(seen, addresses, cache);
    for (AddrPriority &each : addresses)
        each.first -= shift;
}

} // namespace gem5
