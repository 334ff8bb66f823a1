// A very large TLB in memory (Ryoo, Gulur, Song and John, "Rethinking TLB
// Designs in Virtualized Environments", ISCA 2017). Half of it is for 4KB
// pages and half for 2MB pages. A set of four 16-byte entries is one cache
// line, which the data caches may hold. A predictor says which half to read
// first, and the walk starts once both have missed.
//
// Not modelled: die-stacked DRAM, the predictor that bypasses the caches, and
// one core's hits on what another has filled.
// Assumed: the size predictor's 512 bits, indexed by the 2MB region.

#include <unordered_map>

#include "model/mmu_plugin.hh"

using namespace pccsim;

class PomTlb : public MmuPlugin
{
  public:
    explicit PomTlb(PluginSettings &) {}

    void
    missed(const Access &access, Mmu &mmu) override
    {
        setsInHalf = mmu.memoryBytes() / lineBytes / 2;
        const bool guess = isHuge(access.address);
        for (const bool huge : {guess, !guess}) {
            mmu.read({setOf(access.address, huge) * lineBytes});
            if (const auto mapping = take(access.address, huge)) {
                put(access.address, *mapping);
                return mmu.fill(access.address, *mapping);
            }
        }
    }

    void
    walked(const Access &access, const Mapping &mapping, bool,
           Mmu &mmu) override
    {
        setsInHalf = mmu.memoryBytes() / lineBytes / 2;
        if (mapping.size != PageSize::Giant)
            mmu.write(put(access.address, mapping) * lineBytes);
    }

    void
    invalidate(VirtAddr address) override
    {
        if (sets.empty())
            return;
        take(address, false);
        take(address, true);
        // The host may have split a huge page, whose pieces must all go.
        const uint64_t first = raw(address) & -bytesOf(PageSize::Huge);
        for (uint64_t page = 0; holdsPieces && page < 512; page++)
            take(VirtAddr{first + page * bytesOf(PageSize::Base)}, false);
    }

    void
    flush() override
    {
        sets.clear();
    }

  private:
    static constexpr uint64_t lineBytes = 64;
    static constexpr size_t ways = 4;

    /** A page's number, with the latest first. */
    using Set = std::vector<std::pair<uint64_t, Mapping>>;

    static uint64_t
    pageOf(VirtAddr address, bool huge)
    {
        return pageNumber(address, huge ? PageSize::Huge : PageSize::Base);
    }

    bool &
    isHuge(VirtAddr address)
    {
        return predictor[pageOf(address, true) % predictor.size()];
    }

    uint64_t
    setOf(VirtAddr address, bool huge) const
    {
        return huge * setsInHalf + pageOf(address, huge) % setsInHalf;
    }

    std::optional<Mapping>
    take(VirtAddr address, bool huge)
    {
        const auto set = sets.find(setOf(address, huge));
        if (set == sets.end())
            return std::nullopt;
        for (auto way = set->second.begin(); way != set->second.end(); ++way) {
            if (way->first == pageOf(address, huge)) {
                const Mapping mapping = way->second;
                set->second.erase(way);
                return mapping;
            }
        }
        return std::nullopt;
    }

    /** Returns the set. */
    uint64_t
    put(VirtAddr address, const Mapping &mapping)
    {
        const bool huge = isHuge(address) = mapping.shift() >= levelShift(1);
        holdsPieces |= mapping.reach < 0;
        take(address, huge);
        Set &set = sets[setOf(address, huge)];
        set.insert(set.begin(), {pageOf(address, huge), mapping});
        set.resize(std::min(set.size(), ways));
        return setOf(address, huge);
    }

    uint64_t setsInHalf = 0;
    std::unordered_map<uint64_t, Set> sets;
    std::array<bool, 512> predictor{};
    bool holdsPieces = false;
};

PCCSIM_MMU_PLUGIN(PomTlb)
