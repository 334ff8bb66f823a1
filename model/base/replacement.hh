// The replacement policies of the TLBs and the PCC. To add one, derive a class
// from Replacement, name it in makeReplacement(), and allow that name in the
// setting: machine.tlb.*.replacement in scripts/pccsim/config/machine.py, or
// pcc.replacement in settings.py beside it.

#ifndef PCCSIM_MODEL_BASE_REPLACEMENT_HH
#define PCCSIM_MODEL_BASE_REPLACEMENT_HH

#include <memory>
#include <tuple>

#include "model/base/set_array.hh"

namespace pccsim
{

/**
 * Each array has its own. A policy is not told of hits, but every hit and fill
 * sets the time in Slot::used, so it can tell which slots were used since it
 * last looked, and in what order.
 */
template <class Value>
struct Replacement
{
    virtual ~Replacement() = default;

    /**
     * The slot to evict from a set that has no empty one.
     * @param oldest The slot of the set that was used longest ago.
     */
    virtual Slot<Value> &victim(Set<Value> set, Slot<Value> &oldest) = 0;

    /** The slot that an entry for `number` is to take. */
    Slot<Value> &
    choose(SetArray<Value> &array, uint64_t number)
    {
        Slot<Value> &oldest = array.oldest(number);
        return oldest.used ? victim(array.set(number), oldest) : oldest;
    }
};

template <class Value>
struct Lru final : Replacement<Value>
{
    Slot<Value> &
    victim(Set<Value>, Slot<Value> &oldest) override
    {
        return oldest;
    }
};

/**
 * Tree pseudo-LRU. Each bit of the tree points away from the half that was
 * used last, so the times give it.
 */
template <class Value>
struct TreeLru final : Replacement<Value>
{
    TreeLru(const std::string &what, unsigned ways)
    {
        if (ways & (ways - 1))
            throw std::invalid_argument(
                what + " needs a power of two of ways for pseudo-LRU");
    }

    Slot<Value> &
    victim(Set<Value> set, Slot<Value> &) override
    {
        const auto latest = [](const Slot<Value> *first, size_t count) {
            uint64_t when = 0;
            for (size_t i = 0; i < count; i++)
                when = std::max(when, first[i].used);
            return when;
        };
        Slot<Value> *first = set.first;
        for (size_t half = (set.last - set.first) / 2; half; half /= 2)
            first +=
                latest(first, half) > latest(first + half, half) ? half : 0;
        return *first;
    }
};

/** The least count, with LRU breaking ties. Only a PCC's entries have one. */
template <class Value>
struct Lfu final : Replacement<Value>
{
    Slot<Value> &
    victim(Set<Value> set, Slot<Value> &) override
    {
        return *std::min_element(set.begin(), set.end(),
                                 [](const auto &a, const auto &b) {
                                     return std::tie(a.value.count, a.used) <
                                            std::tie(b.value.count, b.used);
                                 });
    }
};

/**
 * @tparam counted Whether Value has a `count`.
 * @throws std::invalid_argument naming `what`, if it cannot have that policy.
 */
template <class Value, bool counted = false>
std::unique_ptr<Replacement<Value>>
makeReplacement(const std::string &name, const std::string &what,
                const Geometry &shape)
{
    if (name == "lru")
        return std::make_unique<Lru<Value>>();
    if (name == "plru")
        return std::make_unique<TreeLru<Value>>(what, shape.waysOfASet());
    if constexpr (counted) {
        if (name == "lfu")
            return std::make_unique<Lfu<Value>>();
    }
    throw std::invalid_argument(what + " has no replacement policy " + name);
}

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_REPLACEMENT_HH
