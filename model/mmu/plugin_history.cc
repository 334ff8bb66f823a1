#include "model/mmu/plugin_history.hh"

#include <utility>

#include "model/mmu/packed_mapping.hh"

namespace pccsim
{

namespace
{

// A call's first word has its type in the lowest bits, and then these. Its
// address and its instruction's follow, if they are not the last call's.
constexpr int kindShift = 3;
constexpr uint64_t byUser = 1 << 5;
constexpr uint64_t hasAddress = 1 << 6;
constexpr uint64_t hasPc = 1 << 7;
constexpr int mappingShift = 8;

} // namespace

PluginHistory::PluginHistory(uint64_t calls)
    : partLength(calls / fullParts + 1)
{}

void
PluginHistory::startPart(State saved)
{
    if (_parts.size() > fullParts) {
        _parts.pop_front();
        _cut = true;
    }
    _parts.push_back({std::move(saved), {}});
    inPart = 0;
    last = {};
}

void
PluginHistory::add(const PluginCall &call)
{
    const Access &access = call.access;
    const bool moved = access.address != last.address;
    const bool jumped = access.pc != last.pc;
    State &calls = _parts.back().calls;
    calls.put(packMapping(call.mapping) << mappingShift | jumped * hasPc |
              moved * hasAddress | access.user * byUser |
              static_cast<unsigned>(access.kind) << kindShift | call.type);
    if (moved)
        calls.put(access.address);
    if (jumped)
        calls.put(access.pc);
    last = access;
    inPart++;
}

void
PluginHistory::read(State calls,
                    const std::function<void(const PluginCall &)> &each)
{
    for (PluginCall call; calls.position < calls.words.size();) {
        const uint64_t word = calls.next();
        call.type = static_cast<PluginCall::Type>(word % (1 << kindShift));
        call.access.kind = static_cast<Kind>(word >> kindShift & 3);
        call.access.user = word & byUser;
        call.mapping = unpackMapping(word >> mappingShift);
        if (word & hasAddress)
            calls.get(call.access.address);
        if (word & hasPc)
            calls.get(call.access.pc);
        each(call);
    }
}

} // namespace pccsim
