// Ranges of addresses that do not overlap, each of which has an owner.

#ifndef PCCSIM_MODEL_PROFILE_RANGES_HH
#define PCCSIM_MODEL_PROFILE_RANGES_HH

#include <algorithm>
#include <cstdint>
#include <map>
#include <unordered_map>

namespace pccsim
{

/** The addresses from `start` up to `end`. */
struct AddressRange
{
    uint64_t start = 0;
    uint64_t end = UINT64_MAX;
};

/**
 * Finds the range that holds an address, in a map from starts to values that
 * have an `end`. It narrows `same` to where the answer would be the same.
 */
template <class Map>
typename Map::const_iterator
findRange(const Map &ranges, uint64_t address, AddressRange &same)
{
    auto at = ranges.upper_bound(address);
    if (at != ranges.end())
        same.end = std::min(same.end, at->first);
    if (at == ranges.begin())
        return ranges.end();
    if (address >= (--at)->second.end) {
        same.start = std::max(same.start, at->second.end);
        return ranges.end();
    }
    same = {std::max(same.start, at->first),
            std::min(same.end, at->second.end)};
    return at;
}

class Ranges
{
  public:
    static constexpr uint32_t nobody = 0;

    /** Replaces what was there. Returns all the bytes that the owner has. */
    uint64_t
    add(AddressRange extent, uint32_t owner)
    {
        erase(extent);
        if (extent.start < extent.end)
            ranges[extent.start] = {extent.end, owner};
        return bytes[owner] += extent.end - extent.start;
    }

    void
    erase(AddressRange extent)
    {
        auto at = ranges.upper_bound(extent.start);
        if (at != ranges.begin() && std::prev(at)->second.end > extent.start)
            --at;
        while (at != ranges.end() && at->first < extent.end) {
            const auto [start, range] = *at;
            at = ranges.erase(at);
            bytes[range.owner] -= std::min(range.end, extent.end) -
                                  std::max(start, extent.start);
            if (start < extent.start)
                ranges[start] = {extent.start, range.owner};
            if (extent.end < range.end)
                ranges[extent.end] = range;
        }
    }

    /** Erases the range that starts exactly here, if one does. */
    void
    eraseAt(uint64_t start)
    {
        if (const auto at = ranges.find(start); at != ranges.end()) {
            bytes[at->second.owner] -= at->second.end - start;
            ranges.erase(at);
        }
    }

    /** As findRange(). */
    uint32_t
    ownerOf(uint64_t address, AddressRange &same) const
    {
        const auto at = findRange(ranges, address, same);
        return at == ranges.end() ? nobody : at->second.owner;
    }

  private:
    struct Range
    {
        uint64_t end;
        uint32_t owner;
    };

    std::map<uint64_t, Range> ranges;
    std::unordered_map<uint32_t, uint64_t> bytes;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PROFILE_RANGES_HH
