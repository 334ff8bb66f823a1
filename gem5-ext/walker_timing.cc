// PccWalker's timing path. A miss spends l2Latency in `l2Lookups`. It then
// stays in `waiting` until a walker is free, or another walk brings in its
// page.

#include <algorithm>

#include "base/trace.hh"
#include "gem5-ext/walker.hh"
#include "mem/packet_access.hh"
#include "sim/system.hh"

namespace gem5
{

using pccsim::Counters;
using pccsim::Mapping;
using pccsim::Walk;

void
PccWalker::enqueue(Miss miss)
{
    miss.ready = clockEdge(l2Latency);
    if (!lookupEvent.scheduled())
        schedule(lookupEvent, miss.ready);
    l2Lookups.push_back(std::move(miss));
}

void
PccWalker::finishLookups()
{
    Finished finished;
    bool any_missed = false;
    while (!l2Lookups.empty() && l2Lookups.front().ready <= curTick()) {
        Miss miss = std::move(l2Lookups.front());
        l2Lookups.pop_front();

        const Mapping *found = core.lookupAgain(miss, 1);
        if (!found)
            found = core.lookupL2(miss);
        if (found) {
            const Outcome outcome = hit(miss.access, *found);
            finished.emplace_back(std::move(miss), outcome);
        } else {
            waiting.push_back(std::move(miss));
            any_missed = true;
        }
    }
    if (!l2Lookups.empty())
        schedule(lookupEvent, l2Lookups.front().ready);
    if (any_missed && walks.size() < walkers)
        dispatch(finished, nullptr);
    deliver(finished);
}

/** Finishes the waiting misses that now hit, and starts walks for others. */
void
PccWalker::dispatch(Finished &finished, Speculative *served_by)
{
    for (auto next = waiting.begin(); next != waiting.end();) {
        const auto current = next++;
        Miss &miss = *current;
        const pccsim::Access access = miss.access;
        const auto same_page = [&](const InFlight &flight) {
            return (raw(flight.walk.access.address) ^ raw(access.address)) <
                   bytesOf(pccsim::PageSize::Base);
        };

        const bool had_entry = miss.foundEntry;
        const Mapping *found = core.lookupAgain(miss, 2);
        if (served_by && miss.foundEntry && !had_entry)
            served_by->instructions.push_back(miss.instruction);

        if (found) {
            const Outcome outcome = hit(access, *found);
            finished.emplace_back(std::move(miss), outcome);
        } else if (miss.translation->squashed()) {
            finished.emplace_back(std::move(miss), std::nullopt);
        } else if (walks.size() < walkers &&
                   std::none_of(walks.begin(), walks.end(), same_page)) {
            InFlight flight{std::move(miss), core.startWalk(access),
                            curCycle()};
            if (send(flight, fixedCycles)) {
                walks.push_back(std::move(flight));
            } else {
                finishWalk(flight);
                finished.emplace_back(std::move(flight.miss),
                                      Outcome{flight.walk.fault()});
            }
        } else {
            continue;
        }
        waiting.erase(current);
    }
}

/** Sends the walk's next request, and says whether there was one. */
bool
PccWalker::send(InFlight &flight, Cycles delay)
{
    Walk &walk = flight.walk;
    // A wrong path can lead through a freed table to anywhere.
    if (walk.need() != Walk::Need::Nothing &&
        !system.isMemAddr(raw(walk.entryAddress())))
        walk.abort();
    if (walk.need() == Walk::Need::Nothing)
        return false;

    flight.request = requestFor(walk);
    flight.issued = checker ? checker->now() : 0;
    auto *pkt = new Packet(flight.request, walk.need() == Walk::Need::Read
                                               ? MemCmd::ReadReq
                                               : MemCmd::SwapReq);
    pkt->allocate();
    port.schedTimingReq(pkt, clockEdge(delay));
    return true;
}

void
PccWalker::receive(PacketPtr pkt)
{
    const auto flight =
        std::find_if(walks.begin(), walks.end(), [&](const InFlight &each) {
            return each.request == pkt->req;
        });
    panic_if(flight == walks.end(), "%s got a stray response", name());

    if (flight->cancelled) {
        DPRINTF(PCCWalk, "%#x: starting again\n",
                raw(flight->miss.access.address));
        core.counters[Counters::CancelledWalks]++;
        flight->cancelled = false;
        flight->walk = core.startWalk(flight->miss.access);
    } else {
        const auto value = pkt->getLE<uint64_t>();
        recordRead(flight->walk, value, flight->issued);
        flight->walk.provide(value);
    }
    if (send(*flight, Cycles(0)))
        return;

    Speculative *record = finishWalk(*flight);
    Finished finished;
    finished.emplace_back(
        std::move(flight->miss),
        Outcome{flight->walk.fault(), flight->walk.mapping(), true});
    walks.erase(flight);
    dispatch(finished, record);
    deliver(finished);
}

PccWalker::Speculative *
PccWalker::finishWalk(const InFlight &flight)
{
    const Walk &walk = flight.walk;
    // Two walkers may have walked to different parts of one huge page.
    if (walkers > 1)
        core.dropDuplicate(walk.access);

    const uint64_t cycles = curCycle() - flight.started;
    const bool speculated = flight.miss.instruction != 0;
    const bool trains = core.finishWalk(walk, flight.miss.foundEntry, cycles,
                                        trainOnWrongPath || !speculated);
    if (!trains || !speculated)
        return nullptr;
    speculative.push_back({walk, cycles, {flight.miss.instruction}});
    return &speculative.back();
}

void
PccWalker::retired(InstSeqNum instruction)
{
    for (auto next = speculative.begin(); next != speculative.end();) {
        const auto record = next++;
        const auto &needed_by = record->instructions;
        if (std::count(needed_by.begin(), needed_by.end(), instruction)) {
            if (!trainOnWrongPath)
                core.train(record->walk, record->cycles);
        } else if (*std::max_element(needed_by.begin(), needed_by.end()) <
                   instruction) {
            core.countIfUserData(Counters::WrongPathWalks,
                                 record->walk.access);
        } else {
            continue;
        }
        speculative.erase(record);
    }
}

/** Call this last, since a CPU may start a translation as another ends. */
void
PccWalker::deliver(const Finished &finished)
{
    for (const auto &[miss, outcome] : finished)
        miss.done(outcome);
    if (drainState() == DrainState::Draining && !busy())
        signalDrainDone();
}

DrainState
PccWalker::drain()
{
    drainsInMidWalk += !walks.empty();
    return busy() ? DrainState::Draining : DrainState::Drained;
}

} // namespace gem5
