// A flattened page table (Park, Vougioukas, Sandberg and Black-Schaffer,
// "Every Walk's a Hit", ASPLOS 2022). The top two levels are one 2MB table,
// and so are the bottom two, so a walk reads two entries. A walk cache for the
// upper table usually leaves one.
//
// Not modelled: the paper's priority for page-table lines in the caches.
// Assumed: the walk cache's 32 entries, and a table of ordinary size for the
// 2MB pages of each gigabyte.

#include "model/mmu_plugin.hh"

using namespace pccsim;

class Flat : public MmuPlugin
{
  public:
    explicit Flat(PluginSettings &) {}

    void
    missed(const Access &access, Mmu &mmu) override
    {
        const uint64_t gigabyte = pageNumber(access.address, PageSize::Giant);
        const std::optional<Mapping> mapping = mmu.lookUp(access.address);
        const PageSize size = mapping ? mapping->size : PageSize::Base;
        mmu.replaceWalk();
        if (size == PageSize::Giant || !useWalkCache(gigabyte))
            mmu.read({gigabyte * 8});
        if (size != PageSize::Giant) {
            const uint64_t page =
                raw(access.address) % bytesOf(PageSize::Giant) / bytesOf(size);
            const uint64_t before = size == PageSize::Huge ? tableBytes : 0;
            mmu.read({leafTable(gigabyte, mmu) + before + page * 8});
        }
        mmu.answer();
    }

    void
    walked(const Access &, const Mapping &, bool, Mmu &) override
    {}

    /** As with x86's own walk caches, any INVLPG empties it. */
    void
    invalidate(VirtAddr) override
    {
        walkCache.clear();
    }

    void
    flush() override
    {
        walkCache.clear();
    }

  private:
    static constexpr uint64_t tableBytes = 2 << 20;
    static constexpr uint64_t leafBytes = tableBytes + 4096;
    static constexpr size_t walkCacheEntries = 32;

    bool
    useWalkCache(uint64_t gigabyte)
    {
        const auto at =
            std::find(walkCache.begin(), walkCache.end(), gigabyte);
        const bool hit = at != walkCache.end();
        if (hit)
            walkCache.erase(at);
        else if (walkCache.size() == walkCacheEntries)
            walkCache.pop_back();
        walkCache.push_front(gigabyte);
        return hit;
    }

    /**
     * They follow the upper table. The place depends only on the address, so
     * that every core and every window finds the same lines.
     */
    static uint64_t
    leafTable(uint64_t gigabyte, Mmu &mmu)
    {
        const uint64_t tables = (mmu.memoryBytes() - tableBytes) / leafBytes;
        return tableBytes + gigabyte % tables * leafBytes;
    }

    /** The latest first. */
    std::deque<uint64_t> walkCache;
};

PCCSIM_MMU_PLUGIN(Flat)
