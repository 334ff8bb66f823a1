// The bound for the other designs: a user's load or store that misses the L2
// TLB is translated in no time, and with no access to memory.

#include "model/mmu_plugin.hh"

using namespace pccsim;

class Perfect : public MmuPlugin
{
  public:
    explicit Perfect(PluginSettings &) {}

    void
    missed(const Access &, Mmu &mmu) override
    {
        mmu.replaceWalk();
        mmu.answer();
    }

    void
    walked(const Access &, const Mapping &, bool, Mmu &) override
    {}
};

PCCSIM_MMU_PLUGIN(Perfect)
