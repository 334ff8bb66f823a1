#include "model/mmu/extension.hh"

#include <algorithm>
#include <utility>

#include "model/mmu/packed_mapping.hh"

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

VirtAddr
addressOf(uint64_t key)
{
    return VirtAddr{key >> 6 << key % 64};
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
Extension::call(const PluginCall &what)
{
    if (history && history->partIsFull()) {
        history->startPart({save()});
        history->add({PluginCall::SetPcid, {VirtAddr{pcid}}});
    }
    if (history)
        history->add(what);
    carryOut(what);
    if (history && served && what.type == PluginCall::Missed)
        history->add({PluginCall::Served, what.access, *served});
    if (std::exchange(confused, false))
        flush(true);
}

void
Extension::carryOut(const PluginCall &what)
{
    const VirtAddr address = what.access.address;
    const Mapping &mapping = what.mapping;
    switch (what.type) {
    case PluginCall::Missed:
        claim(address);
        missing = address;
        served.reset();
        detour.emplace();
        races = replaces = false;
        return plugin->missed(what.access, *this);
    case PluginCall::Served:
        if (!served)
            carryOut({PluginCall::Walked, what.access, mapping});
        return;
    case PluginCall::Walked:
    case PluginCall::OwnWalked:
        claim(address)[keyOf(address, mapping.shift())] = mapping;
        shiftsGiven |= 1U << mapping.shift();
        holdsPieces |= mapping.reach < 0;
        return plugin->walked(what.access, mapping,
                              what.type == PluginCall::OwnWalked, *this);
    case PluginCall::Invalidate:
        return drop(address);
    case PluginCall::FlushCurrent:
        return dropCurrent();
    case PluginCall::FlushAll:
        return dropAll();
    case PluginCall::SetPcid:
        pcid = raw(address);
        raced.clear();
        return waiting.clear();
    }
}

bool
Extension::isAnothers(VirtAddr address) const
{
    for (const auto &[owner, entries] : given) {
        for (unsigned left = owner == pcid ? 0 : shiftsGiven; left;
             left &= left - 1) {
            if (entries.count(keyOf(address, __builtin_ctz(left))))
                return true;
        }
    }
    return false;
}

Extension::Given &
Extension::claim(VirtAddr address)
{
    if (isAnothers(address))
        drop(address);
    return given[pcid];
}

void
Extension::walk(VirtAddr address)
{
    if (replaying || !isUser(address))
        return;
    if (waiting.size() == maxWaiting)
        waiting.pop_front();
    waiting.push_back(address);
}

std::optional<VirtAddr>
Extension::nextWalk()
{
    if (!raced.empty()) {
        const VirtAddr address = raced.front();
        raced.pop_front();
        return address;
    }
    while (!waiting.empty()) {
        const VirtAddr address = waiting.front();
        waiting.pop_front();
        if (!tlbs.holds(address))
            return address;
    }
    return std::nullopt;
}

void
Extension::accept(VirtAddr address, const Mapping &mapping)
{
    if (!((raw(address) ^ raw(missing)) >> mapping.shift()))
        served = mapping;
    if (!replaying)
        tlbs.prefill(address, mapping);
}

void
Extension::fill(VirtAddr address, const Mapping &mapping)
{
    const bool sized =
        std::count(shifts.begin(), shifts.end(), mapping.shift());
    if (replaying) {
        if (sized)
            accept(address, mapping);
        return;
    }
    const Given &own = given[pcid];
    const auto known =
        sized ? own.find(keyOf(address, mapping.shift())) : own.end();
    if (known != own.end() && supports(known->second, mapping, address))
        return accept(address, known->second);
    if (isAnothers(address))
        return;
    if (const auto held =
            sized && isUser(address) ? tables(address) : std::nullopt;
        held && supports(*held, mapping, address))
        return accept(address, *held);
    if (given.size() > 1) {
        confused = true;
        return;
    }
    refuse("filled a translation of", raw(address),
           "that the page tables do not hold");
}

void
Extension::drop(VirtAddr address)
{
    for (auto &[owner, entries] : given) {
        for (const int shift : shifts)
            entries.erase(keyOf(address, shift));
        // The pieces of a page that the host has split have keys of their own.
        for (auto each = entries.begin();
             holdsPieces && each != entries.end();) {
            each = each->second.sharesPage(addressOf(each->first), address)
                       ? entries.erase(each)
                       : std::next(each);
        }
    }
    plugin->invalidate(address);
}

void
Extension::dropCurrent()
{
    if (std::all_of(given.begin(), given.end(), [&](const auto &each) {
            return each.first == pcid || each.second.empty();
        }))
        return dropAll();
    waiting.clear();
    if (const auto own = given.find(pcid); own != given.end()) {
        for (const auto &[key, mapping] : std::exchange(own->second, Given()))
            plugin->invalidate(addressOf(key));
    }
}

void
Extension::dropAll()
{
    given.clear();
    shiftsGiven = 0;
    holdsPieces = false;
    raced.clear();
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
    dropAll();
}

void
Extension::refresh(const Review &review)
{
    std::vector<std::pair<uint16_t, PluginCall>> walks;
    for (const auto &[owner, entries] : given) {
        for (const auto &[key, held] : entries) {
            Mapping now = held;
            if (review(addressOf(key), owner, now) &&
                packMapping(now) != packMapping(held)) {
                walks.push_back({owner,
                                 {PluginCall::Walked,
                                  {addressOf(key), Kind::Store},
                                  now}});
            }
        }
    }
    for (const auto &[owner, walk] : walks) {
        pcid = owner;
        plugin->invalidate(walk.access.address);
        carryOut(walk);
    }
}

void
Extension::replay(const PluginHistory::Parts &parts, const Review &review)
{
    const uint16_t current = std::exchange(pcid, 0);
    replaying = true;
    if (!parts.empty() && !parts.front().saved.words.empty())
        load(parts.front().saved.words);
    for (const PluginHistory::Part &part : parts) {
        PluginHistory::read(
            part.calls, [this](const PluginCall &what) { carryOut(what); });
    }
    refresh(review);
    detour.reset();
    replaying = false;
    pcid = current;
}

} // namespace pccsim
