// The sequential TLB prefetcher, which is mmu.prefetcher=sequential. Each miss
// fetches the pages that follow its own, taking them to be of the same size.

#include "model/mmu_plugin.hh"

using namespace pccsim;

class Sequential : public BufferedPrefetcher
{
  public:
    explicit Sequential(PluginSettings &settings)
        : BufferedPrefetcher(settings),
          degree(settings.number("degree", 2, 1, Mmu::maxWaiting))
    {}

  private:
    void
    predict(const Access &access, const Mapping &mapping, Mmu &mmu) override
    {
        for (uint64_t ahead = 1; ahead <= degree; ahead++)
            prefetch(raw(access.address) + (ahead << mapping.shift()), mmu);
    }

    const uint64_t degree;
};

PCCSIM_MMU_PLUGIN(Sequential)
