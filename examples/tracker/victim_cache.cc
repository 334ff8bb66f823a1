// The alternative in the PCC paper's section 5.4.1: a victim cache for the L2
// TLB. It counts the 4KB pages that the L2 TLB evicts, by their 2MB region.
//
//     pccsim run --tracker victim_cache.cc --set tracker.settings.entries=32

#include "model/pcc.hh"

using namespace pccsim;

class VictimCache : public Tracker
{
  public:
    explicit VictimCache(TrackerSettings &settings)
        : table(PageSize::Huge,
                {static_cast<unsigned>(
                    settings.number("entries", 128, 1, PCC_MAX_ENTRIES))},
                PccConfig{})
    {}

    void
    observe(const WalkRecord &walk, uint64_t control) override
    {
        walks++;
    }

    void
    evicted(PhysAddr root, VirtAddr address, PageSize size) override
    {
        if (size != PageSize::Base)
            return;
        victims++;
        table.count(root, address, false);
    }

    void
    invalidate(PhysAddr root, VirtAddr address) override
    {
        table.invalidate(root, address);
    }

    bool
    full() const override
    {
        return table.full();
    }

    void
    drain(pcc_dump &dump) override
    {
        dump.huge = table.drain(dump.entries);
    }

    Statistics
    statistics() const override
    {
        return {{"walks_seen", walks}, {"victims", victims}};
    }

    void
    save(State &state) const override
    {
        state.put(walks, victims);
        table.save(state);
    }

    void
    load(State &state) override
    {
        state.get(walks, victims);
        table.load(state);
    }

  private:
    RegionTable table;
    uint64_t walks = 0;
    uint64_t victims = 0;
};

PCCSIM_TRACKER(VictimCache)
