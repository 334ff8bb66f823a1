// Elastic cuckoo page tables (Skarlatos, Kokolis, Xu and Torrellas, ASPLOS
// 2020). Each page size has a hash table with three ways, in which one cache
// line holds the entries of eight neighbouring pages. A walk reads at once
// each way that could hold its page, which is nine lines if it knows nothing.
//
// Two cuckoo walk caches (CWC) narrow that down. The PUD-CWC knows which sizes
// there are in each 8GB. The PMD-CWC knows that for each 16MB, and which way
// holds its 2MB pages, so those take one read and 4KB pages take three.
//
// Not modelled: the OS's inserts, and the reads of both tables during a
// resize. Assumed: the sizes and the latency below, and that the PUD-CWC
// always hits.

#include <unordered_map>
#include <unordered_set>

#include "model/mmu_plugin.hh"

using namespace pccsim;

class Cuckoo : public MmuPlugin
{
  public:
    explicit Cuckoo(PluginSettings &) {}

    void
    missed(const Access &access, Mmu &mmu) override
    {
        const uint64_t address = raw(access.address);
        unsigned &near = sizesInSection(address, mmu);
        unsigned &far = sizesInEightGigabytes[address >> 33];
        if (const auto mapping = mmu.lookUp(access.address)) {
            near |= bit(mapping->size);
            clusters[levelOf(mapping->size)].insert(
                clusterOf(address, mapping->size));
        }
        far |= near;

        const bool knowsSection = usePmdCache(address >> 30, mmu);
        const unsigned sizes = knowsSection && near ? near : far;
        std::vector<uint64_t> lines;
        for (const PageSize size : pageSizes) {
            if (!(sizes & bit(size)))
                continue;
            const bool knowsWay = size == PageSize::Giant ||
                                  (size == PageSize::Huge && knowsSection);
            const uint64_t cluster = clusterOf(address, size);
            for (unsigned way = 0; way < ways; way++) {
                if (!knowsWay || way == cluster % ways)
                    lines.push_back(lineOf(cluster, size, way, mmu));
            }
        }
        mmu.replaceWalk();
        mmu.delay(latency);
        mmu.read(lines);
        mmu.answer();
    }

    void
    walked(const Access &, const Mapping &, bool, Mmu &) override
    {}

    void
    invalidate(VirtAddr address) override
    {
        sections.erase(raw(address) >> sectionShift);
    }

    void
    flush() override
    {
        sections.clear();
        pmdCache.clear();
    }

  private:
    static constexpr unsigned ways = 3;
    static constexpr uint64_t lineBytes = 64;
    static constexpr int sectionShift = 24;
    /** Of the CWCs and then the hash functions, in cycles. */
    static constexpr unsigned latency = 4 + 2;
    /** Each covers 1GB. */
    static constexpr size_t pmdCacheEntries = 16;
    /** A way starts with so many lines, and doubles when 60% are in use. */
    static constexpr uint64_t firstLines = 16384;

    static uint64_t
    clusterOf(uint64_t address, PageSize size)
    {
        return address / bytesOf(size) / 8;
    }

    unsigned &
    sizesInSection(uint64_t address, Mmu &mmu)
    {
        const auto [found, fresh] =
            sections.try_emplace(address >> sectionShift);
        const uint64_t first = address >> sectionShift << sectionShift;
        for (uint64_t region = 0; fresh && region < 8; region++) {
            const VirtAddr at{first + region * bytesOf(PageSize::Huge)};
            if (const auto mapping = mmu.lookUp(at))
                found->second |= bit(mapping->size);
        }
        return found->second;
    }

    /** A miss fetches the entry from its table, and the walk does not wait. */
    bool
    usePmdCache(uint64_t gigabyte, Mmu &mmu)
    {
        const auto at = std::find(pmdCache.begin(), pmdCache.end(), gigabyte);
        const bool hit = at != pmdCache.end();
        if (hit)
            pmdCache.erase(at);
        else
            mmu.prefetch(gigabyte % firstLines * lineBytes);
        pmdCache.push_front(gigabyte);
        pmdCache.resize(std::min(pmdCache.size(), pmdCacheEntries));
        return hit;
    }

    /**
     * The memory has the CWCs' table, and the ways for 1GB and 2MB pages,
     * which never need to grow. The ways for 4KB pages share the rest.
     */
    uint64_t
    lineOf(uint64_t cluster, PageSize size, unsigned way, Mmu &mmu) const
    {
        uint64_t first = firstLines * (1 + ways * (2 - levelOf(size)));
        uint64_t lines = firstLines;
        if (size == PageSize::Base) {
            const uint64_t room =
                (mmu.memoryBytes() / lineBytes - first) / ways;
            while (clusters[0].size() * 10 > ways * lines * 6 &&
                   lines * 2 <= room)
                lines *= 2;
        }
        uint64_t hash = (cluster * ways + way) * 0x9e3779b97f4a7c15;
        hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
        return (first + way * lines + (hash >> 32) % lines) * lineBytes;
    }

    /** A bit for each size of page there. */
    std::unordered_map<uint64_t, unsigned> sections, sizesInEightGigabytes;
    /** For each size, those that the tables have been seen to hold. */
    std::array<std::unordered_set<uint64_t>, 3> clusters;
    /** The latest first. */
    std::deque<uint64_t> pmdCache;
};

PCCSIM_MMU_PLUGIN(Cuckoo)
