#include "model/mmu/extension.hh"

#include <algorithm>
#include <sstream>

namespace pccsim
{

namespace
{

constexpr std::array<int, 6> shifts = {12, 13, 14, 15, 21, 30};

uint64_t
keyOf(VirtAddr address, int shift)
{
    return raw(address) >> shift << 6 | shift;
}

/** Whether `truth` gives the same address, and at least the same rights. */
bool
supports(const Mapping &truth, const Mapping &claim, VirtAddr address)
{
    return truth.size == claim.size &&
           truth.translate(address) == claim.translate(address) &&
           truth.rights.write >= claim.rights.write &&
           truth.rights.execute >= claim.rights.execute &&
           truth.dirty >= claim.dirty;
}

} // namespace

void
Extension::walked(const Walk &walk, bool own)
{
    const Mapping &mapping = walk.mapping();
    given[keyOf(walk.access.address, mapping.shift())] = mapping;
    holdsPieces |= mapping.reach < 0;
    plugin->walked(walk.access, mapping, own, *this);
}

void
Extension::walk(VirtAddr address)
{
    if (!isUser(address))
        return;
    if (waiting.size() == maxWaiting)
        waiting.pop_front();
    waiting.push_back(address);
}

std::optional<VirtAddr>
Extension::nextWalk()
{
    while (!waiting.empty()) {
        const VirtAddr address = waiting.front();
        waiting.pop_front();
        if (!tlbs.holds(address))
            return address;
    }
    return std::nullopt;
}

void
Extension::fill(VirtAddr address, const Mapping &mapping)
{
    const bool sized =
        std::count(shifts.begin(), shifts.end(), mapping.shift());
    const auto known =
        sized ? given.find(keyOf(address, mapping.shift())) : given.end();
    if (known != given.end() && supports(known->second, mapping, address))
        return tlbs.prefill(address, known->second);
    if (const auto held =
            sized && isUser(address) ? tables(address) : std::nullopt;
        held && supports(*held, mapping, address))
        return tlbs.prefill(address, *held);

    std::ostringstream message;
    message << "the MMU plug-in " << name << " filled a translation of 0x"
            << std::hex << raw(address) << " that the page tables do not hold";
    throw std::runtime_error(message.str());
}

void
Extension::invalidate(VirtAddr address)
{
    for (const int shift : shifts)
        given.erase(keyOf(address, shift));
    // The pieces of a page that the host has split have keys of their own.
    for (auto each = given.begin(); holdsPieces && each != given.end();) {
        const VirtAddr own{each->first >> 6 << each->second.shift()};
        each = each->second.sharesPage(own, address) ? given.erase(each)
                                                     : std::next(each);
    }
    plugin->invalidate(address);
}

void
Extension::flush()
{
    // clear() would keep the buckets, and then visit them all at each flush.
    given = decltype(given)();
    holdsPieces = false;
    waiting.clear();
    plugin->flush();
}

std::vector<uint64_t>
Extension::save() const
{
    State state;
    plugin->save(state);
    return state.words;
}

void
Extension::load(const std::vector<uint64_t> &words)
{
    State state{words};
    plugin->load(state);
    flush();
}

} // namespace pccsim
