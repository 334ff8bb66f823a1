// Estimates which lines an LRU cache still holds, from the times of their use.
//
// A line is taken to have left the cache once as many misses as it has lines
// have come since that line's last use.

#ifndef PCCSIM_QEMU_EXT_CACHE_HORIZON_HH
#define PCCSIM_QEMU_EXT_CACHE_HORIZON_HH

#include <array>
#include <cstdint>
#include <utility>

namespace pccsim
{

class CacheHorizon
{
  public:
    explicit CacheHorizon(uint64_t lines) : step(lines / epochs + 1) {}

    /** Notes a use of a line. Returns whether the cache has lost the line. */
    bool
    misses(uint64_t last_use, uint64_t now)
    {
        const bool missed = last_use <= evictedUpTo;
        inEpoch += missed;
        if (inEpoch == step) {
            inEpoch = 0;
            evictedUpTo = std::exchange(epochEnds[++epoch % epochs], now);
        }
        return missed;
    }

  private:
    /** The time is noted after each `step` misses, which make an epoch. */
    static constexpr size_t epochs = 64;

    std::array<uint64_t, epochs> epochEnds{};
    uint64_t step;
    uint64_t inEpoch = 0;
    uint64_t epoch = 0;
    uint64_t evictedUpTo = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_CACHE_HORIZON_HH
