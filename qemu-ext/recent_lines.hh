// Records when each cache line was last used, so that gem5 can fill its caches
// from a snapshot without running the instructions that would have filled
// them. Each socket has its own record of a line, since several may hold it.

#ifndef PCCSIM_QEMU_EXT_RECENT_LINES_HH
#define PCCSIM_QEMU_EXT_RECENT_LINES_HH

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "model/sim/snapshot.hh"

namespace pccsim
{

class RecentLines
{
  public:
    /** @param capacity The lines that all the caches hold. */
    explicit RecentLines(uint64_t capacity,
                         const std::vector<uint64_t> &socket_of_core = {0})
        : socketOf(socket_of_core.begin(), socket_of_core.end()),
          step(capacity / epochs + 1)
    {
        while (1U << socketShift <= socketOf.back())
            socketShift++;
    }

    void
    touch(PhysAddr address, unsigned core, bool store)
    {
        latestOf(address) = useOf(address, core) ^ !store;
        note(address, core, store);
    }

    /** Most uses repeat one of the last few, and this leaves those out. */
    void
    touchUnlessRecent(PhysAddr address, unsigned core, bool store)
    {
        if ((latestOf(address) | !store) != useOf(address, core))
            touch(address, core, store);
    }

    void
    archive(Archive &archive)
    {
        recordWaiting();
        archive(blocks, lately, touches, floor, lastCount, epochEnds, misses,
                epoch, evictedUpTo);
    }

    /** The lines that were used last, the oldest of them first. */
    std::vector<WarmLine>
    newest(size_t count)
    {
        recordWaiting();
        // Stamps only grow, so what was too old before is too old now.
        if (std::exchange(lastCount, count) < count)
            floor = 0;

        std::vector<std::pair<uint64_t, uint64_t>> used;
        const auto keep_newest = [&] {
            const auto last = used.begin() + static_cast<ptrdiff_t>(count);
            std::nth_element(used.begin(), last, used.end(), std::greater{});
            floor = last->first;
            used.resize(count);
        };
        for (uint64_t number = 0; number < blocks.size(); number++) {
            if (blocks[number].latest <= floor)
                continue;
            uint64_t line = number << blockShift;
            for (const uint64_t stamp : *blocks[number].stamps) {
                if (stamp > floor)
                    used.emplace_back(stamp, line);
                line++;
            }
            if (used.size() > 2 * count)
                keep_newest();
        }
        if (used.size() > count)
            keep_newest();
        std::sort(used.begin(), used.end());

        std::vector<WarmLine> lines;
        lines.reserve(used.size());
        for (const auto &[stamp, line] : used) {
            lines.push_back({PhysAddr{line >> socketShift << lineShift},
                             static_cast<uint8_t>(stamp >> 1),
                             (stamp & 1) != 0});
        }
        return lines;
    }

  private:
    static constexpr unsigned lineShift = 6;
    static constexpr unsigned blockShift = 15;
    static constexpr size_t batch = 32;
    /** So a line seems older than it is by at most half an L1 cache. */
    static constexpr uint64_t forgetAfter = 256;

    using Stamps = std::array<uint64_t, 1 << blockShift>;

    /** The lines of 2MB of memory, or of less if there are several sockets. */
    struct Block
    {
        /** No stamp in the block is later. */
        uint64_t latest = 0;
        /** For each line: the time of its last use, the core, a dirty bit. */
        std::unique_ptr<Stamps> stamps;

        void
        archive(Archive &archive)
        {
            archive(latest);
            if (latest && !stamps)
                stamps = std::make_unique<Stamps>();
            if (latest)
                archive(*stamps);
        }
    };

    struct Use
    {
        uint64_t *slots = nullptr; // one for each socket
        unsigned socket = 0;
        uint64_t stamp = 0;
    };

    static uint64_t
    useOf(PhysAddr address, unsigned core)
    {
        return raw(address) >> lineShift << 9 | core << 1 | 1;
    }

    uint64_t &
    latestOf(PhysAddr address)
    {
        return lately[(raw(address) >> lineShift) % lately.size()];
    }

    /**
     * A use is recorded a batch later, so that the host can prefetch. A
     * prefetch waits for the host's own page walk, and a batch's overlap.
     */
    [[gnu::noinline]] void
    note(PhysAddr address, unsigned core, bool store)
    {
        const uint64_t line = raw(address) >> lineShift << socketShift;
        const uint64_t number = line >> blockShift;
        if (number >= blocks.size() || !blocks[number].stamps)
            addBlock(number);
        Use &use = waiting[touches++ % waiting.size()];
        record(use);
        Block &block = blocks[number];
        block.latest = touches << 9 | 511;
        use = {&(*block.stamps)[line % block.stamps->size()], socketOf[core],
               touches << 9 | core << 1 | store};
        if (touches % batch == 0) {
            const Use *first = &use + 1 - batch;
            for (size_t i = 0; i < batch; i++)
                __builtin_prefetch(first[i].slots, 1);
        }
        if (touches % forgetAfter == 0)
            lately = {};
    }

    void
    recordWaiting()
    {
        for (size_t i = 0; i < waiting.size(); i++)
            record(std::exchange(waiting[(touches + i) % waiting.size()], {}));
    }

    [[gnu::noinline]] void
    addBlock(uint64_t number)
    {
        blocks.resize(std::max(blocks.size(), number + 1));
        blocks[number].stamps = std::make_unique<Stamps>();
    }

    void
    record(const Use &use)
    {
        if (!use.slots)
            return;
        // A line stays dirty for as long as it stays in the caches.
        const uint64_t before = use.slots[use.socket];
        const bool cached = before >> 9 > evictedUpTo;
        // A store takes the line from other sockets, and a load shares it.
        for (unsigned other = 0; socketShift && other < 1U << socketShift;
             other++)
            use.slots[other] &= use.stamp & 1 ? 0 : ~uint64_t{1};
        use.slots[use.socket] = use.stamp | (before & cached);
        if (!cached && ++misses == step) {
            misses = 0;
            evictedUpTo =
                std::exchange(epochEnds[++epoch % epochs], use.stamp >> 9);
        }
    }

    std::vector<unsigned> socketOf;
    unsigned socketShift = 0;
    std::vector<Block> blocks;
    std::array<Use, 2 * batch> waiting{};
    /** Recent uses, each with its line, its core and whether it stored. */
    std::array<uint64_t, 128> lately{};
    uint64_t touches = 0;
    uint64_t floor = 0;
    size_t lastCount = 0;

    // A line is taken to have left the caches once as many misses as they have
    // lines have come since its last use. The time is noted each `step`
    // misses.
    static constexpr size_t epochs = 64;
    std::array<uint64_t, epochs> epochEnds{};
    uint64_t step;
    uint64_t misses = 0;
    uint64_t epoch = 0;
    uint64_t evictedUpTo = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_RECENT_LINES_HH
