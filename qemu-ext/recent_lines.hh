// Records when each cache line was last used, so that gem5 can fill its caches
// from a snapshot without running the instructions that would have filled
// them.

#ifndef PCCSIM_QEMU_EXT_RECENT_LINES_HH
#define PCCSIM_QEMU_EXT_RECENT_LINES_HH

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "model/sim/snapshot.hh"

namespace pccsim
{

class RecentLines
{
  public:
    /** @param capacity The lines that the caches hold. */
    explicit RecentLines(uint64_t capacity) : step(capacity / epochs + 1) {}

    void
    touch(PhysAddr address, unsigned core, bool store)
    {
        const uint64_t line = raw(address) >> lineShift;
        if (line >= stamps.size())
            stamps.resize(line + 1 + line / 8);
        // A line stays dirty for as long as it stays in the caches.
        const uint64_t before = stamps[line];
        const bool cached = before >> 9 > evictedUpTo;
        stamps[line] = ++clock << 9 | core << 1 | store | (before & cached);
        if (!cached && ++misses % step == 0)
            evictedUpTo =
                std::exchange(epochEnds[misses / step % epochs], clock);
    }

    /** The lines that were used last, the oldest of them first. */
    std::vector<WarmLine>
    newest(size_t count) const
    {
        std::vector<std::pair<uint64_t, uint64_t>> used;
        uint64_t floor = 0;
        const auto keep_newest = [&] {
            const auto last = used.begin() + static_cast<ptrdiff_t>(count);
            std::nth_element(used.begin(), last, used.end(), std::greater{});
            floor = last->first;
            used.resize(count);
        };
        for (uint64_t line = 0; line < stamps.size(); line++) {
            if (stamps[line] > floor)
                used.emplace_back(stamps[line], line);
            if (used.size() > 2 * count)
                keep_newest();
        }
        if (used.size() > count)
            keep_newest();
        std::sort(used.begin(), used.end());

        std::vector<WarmLine> lines;
        lines.reserve(used.size());
        for (const auto &[stamp, line] : used) {
            lines.push_back({PhysAddr{line << lineShift},
                             static_cast<uint8_t>(stamp >> 1),
                             (stamp & 1) != 0});
        }
        return lines;
    }

  private:
    static constexpr unsigned lineShift = 6;

    /** For each line: the time of its last use, the core, and a dirty bit. */
    std::vector<uint64_t> stamps;
    uint64_t clock = 0;

    // A line is taken to have left the caches once as many misses as they have
    // lines have come since its last use. The time is noted each `step`
    // misses.
    static constexpr size_t epochs = 64;
    std::array<uint64_t, epochs> epochEnds{};
    uint64_t step;
    uint64_t misses = 0;
    uint64_t evictedUpTo = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_RECENT_LINES_HH
