// The set-associative storage under the TLBs, the walk caches and the PCC.
// replacement.hh has the policies that choose its victims.

#ifndef PCCSIM_MODEL_BASE_SET_ARRAY_HH
#define PCCSIM_MODEL_BASE_SET_ARRAY_HH

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace pccsim
{

struct Geometry
{
    unsigned entries = 0;
    unsigned ways = 0; // 0 means fully associative
    bool xorIndex = false;

    unsigned
    waysOfASet() const
    {
        return ways ? ways : entries;
    }
};

constexpr uint64_t emptyTag = ~uint64_t{0};

template <class Value>
struct Slot
{
    uint64_t tag = emptyTag;
    uint64_t used = 0; // the time of its last use; 0 while empty
    Value value{};

    void
    clear()
    {
        tag = emptyTag;
        used = 0;
    }
};

/** The ways of one set, for a range-based for. */
template <class Value>
struct Set
{
    Slot<Value> *first;
    Slot<Value> *last;

    Slot<Value> *
    begin() const
    {
        return first;
    }

    Slot<Value> *
    end() const
    {
        return last;
    }
};

template <class Value>
class SetArray
{
  public:
    static constexpr unsigned maxEntries = 1 << 20;
    using Slot = pccsim::Slot<Value>;

    /** @throws std::invalid_argument naming `what`, for a bad geometry. */
    SetArray(const std::string &what, const Geometry &geometry)
        : ways(geometry.waysOfASet()), xorIndex(geometry.xorIndex)
    {
        const std::string has =
            what + " has " + std::to_string(geometry.entries) + " entries";
        if (geometry.entries == 0 || geometry.entries > maxEntries)
            throw std::invalid_argument(has + "; it needs 1 to " +
                                        std::to_string(maxEntries));
        if (geometry.entries % ways != 0)
            throw std::invalid_argument(has + ", which is no multiple of " +
                                        std::to_string(ways) + " ways");
        sets = geometry.entries / ways;
        powerOfTwo = (sets & (sets - 1)) == 0;
        if (xorIndex && !powerOfTwo)
            throw std::invalid_argument(
                has + " in " + std::to_string(sets) +
                " sets, but an XOR index needs a power of two");
        while (uint64_t{1} << setBits < sets)
            setBits++;
        plainWays = powerOfTwo && !xorIndex ? ways : 0;
        slots.resize(geometry.entries);
    }

    Set<Value>
    set(uint64_t number)
    {
        Slot *first = &slots[indexOf(number) * ways];
        return {first, first + ways};
    }

    Slot *
    find(uint64_t number, uint64_t tag)
    {
        // Stopping at the hit would cost the host a mispredicted branch.
        return search(number, [tag](Slot *first, auto count) {
            Slot *found = nullptr;
#pragma GCC unroll 8
            for (size_t way = count; way > 0; way--)
                found = first[way - 1].tag == tag ? &first[way - 1] : found;
            return found;
        });
    }

    /** An empty way of the set, or else its least recently used one. */
    Slot &
    oldest(uint64_t number)
    {
        return *search(number, [](Slot *first, auto count) {
            // With the way below the time, the host has no branch to guess.
            uint64_t least = first->used * count;
#pragma GCC unroll 8
            for (size_t way = count - 1; way > 0; way--)
                least = std::min(least, first[way].used * count + way);
            return first + least % count;
        });
    }

    std::vector<Slot> &
    all()
    {
        return slots;
    }

    const std::vector<Slot> &
    all() const
    {
        return slots;
    }

    /**
     * Saves or loads every slot. `each` does that for a value.
     * @throws std::invalid_argument if they come from another geometry.
     */
    template <class Archive, class Each>
    void
    archive(Archive &archive, Each each)
    {
        Geometry saved{sets * ways, ways, xorIndex};
        archive(saved.entries, saved.ways, saved.xorIndex);
        if (saved.entries != sets * ways || saved.ways != ways ||
            saved.xorIndex != xorIndex)
            throw std::invalid_argument(
                "the snapshot has TLBs or walk caches of another geometry");
        for (Slot &slot : slots) {
            archive(slot.tag, slot.used);
            each(slot.value);
        }
    }

  private:
    size_t
    indexOf(uint64_t number) const
    {
        if (xorIndex)
            number ^= number >> setBits;
        return powerOfTwo ? number & (sets - 1) : number % sets;
    }

    /** For the usual shapes `count` is a constant, so that loops unroll. */
    template <class Search>
    Slot *
    search(uint64_t number, Search in)
    {
        if (plainWays == 4) {
            return in(&slots[(number & (sets - 1)) * 4],
                      std::integral_constant<size_t, 4>{});
        }
        if (plainWays == 8) {
            return in(&slots[(number & (sets - 1)) * 8],
                      std::integral_constant<size_t, 8>{});
        }
        return in(set(number).first, size_t{ways});
    }

    std::vector<Slot> slots;
    unsigned ways;
    /** The ways if the low bits of a number choose its set, and else 0. */
    unsigned plainWays = 0;
    unsigned sets = 0;
    unsigned setBits = 0;
    bool powerOfTwo = false;
    bool xorIndex;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_SET_ARRAY_HH
