// The distance TLB prefetcher (Kandiraju and Sivasubramaniam, ISCA 2002),
// which is mmu.prefetcher=distance. A distance is the number of 4KB pages from
// one miss to the next. A direct-mapped table remembers, for each distance,
// the last few distances that followed it.

#include <utility>

#include "model/mmu_plugin.hh"

using namespace pccsim;

class Distance : public BufferedPrefetcher
{
  public:
    explicit Distance(PluginSettings &settings)
        : BufferedPrefetcher(settings),
          degree(settings.number("degree", 2, 1, Mmu::maxWaiting)),
          rows(settings.number("rows", 64, 1, 1 << 20))
    {}

    void
    save(State &state) const override
    {
        state.put(lastPage, lastDistance);
        for (const Row &row : rows) {
            state.put(row.distance, row.next.size());
            for (const int64_t next : row.next)
                state.put(next);
        }
    }

    void
    load(State &state) override
    {
        state.get(lastPage, lastDistance);
        for (Row &row : rows) {
            state.get(row.distance);
            row.next.resize(state.next());
            for (int64_t &next : row.next)
                state.get(next);
        }
    }

  private:
    /** A stored distance has 24 bits, so a longer one teaches nothing. */
    static constexpr int64_t limit = 1 << 23;

    struct Row
    {
        int64_t distance = 0;
        std::vector<int64_t> next; // the latest first
    };

    Row &
    rowOf(int64_t distance)
    {
        return rows[static_cast<uint64_t>(distance) % rows.size()];
    }

    void
    learn(int64_t distance)
    {
        Row &row = rowOf(lastDistance);
        std::vector<int64_t> &next = row.next;
        if (std::exchange(row.distance, lastDistance) != lastDistance)
            next.clear();
        next.erase(std::remove(next.begin(), next.end(), distance),
                   next.end());
        next.insert(next.begin(), distance);
        next.resize(std::min(next.size(), degree));
    }

    void
    predict(const Access &access, const Mapping &mapping, Mmu &mmu) override
    {
        const int64_t page = pageNumber(access.address, PageSize::Base);
        const int64_t distance = page - std::exchange(lastPage, page);
        if (std::max(std::abs(distance), std::abs(lastDistance)) < limit)
            learn(distance);
        lastDistance = distance;
        if (const Row &row = rowOf(distance); row.distance == distance) {
            for (const int64_t next : row.next)
                prefetch((page + next) * bytesOf(PageSize::Base), mmu);
        }
    }

    const size_t degree;
    std::vector<Row> rows;
    int64_t lastPage = 0;
    int64_t lastDistance = 0;
};

PCCSIM_MMU_PLUGIN(Distance)
