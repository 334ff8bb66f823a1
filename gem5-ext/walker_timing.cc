// PccWalker's timing path. A miss spends l2Latency in `lookups`, then sits in
// `waiting` until a walker is free, unless another's walk answers it first.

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
    lookups.push_back(std::move(miss));
}

void
PccWalker::finishLookups()
{
    Finished finished;
    bool any_missed = false;
    while (!lookups.empty() && lookups.front().ready <= curTick()) {
        Miss miss = std::move(lookups.front());
        lookups.pop_front();
        const pccsim::Access &access = miss.access;

        const Mapping *found = core.tlbs.lookupL1(access.address, access.kind);
        if (!miss.forDirtyBit) {
            if (found)
                core.countIfUserData(Counters::MergedMisses, access);
            else
                found = core.lookupL2(access);
        }
        if (found && !core.needsDirtyWalk(*found, access)) {
            const Outcome outcome = hit(access, *found);
            finished.emplace_back(std::move(miss), outcome);
        } else {
            miss.forDirtyBit |= found != nullptr;
            waiting.push_back(std::move(miss));
            any_missed = true;
        }
    }
    if (!lookups.empty())
        schedule(lookupEvent, lookups.front().ready);
    if (any_missed && walks.size() < walkers)
        dispatch(finished, nullptr);
    deliver(finished);
}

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

        const Mapping *found = core.lookupAgain(access);
        if (found && !miss.forDirtyBit) {
            core.countIfUserData(Counters::MergedMisses, access);
            if (served_by)
                served_by->instructions.push_back(miss.instruction);
            miss.forDirtyBit = true; // all that it can still lack
        }

        if (found && !core.needsDirtyWalk(*found, access)) {
            const Outcome outcome = hit(access, *found);
            finished.emplace_back(std::move(miss), outcome);
        } else if (miss.translation->squashed()) {
            finished.emplace_back(std::move(miss), std::nullopt);
        } else if (walks.size() < walkers &&
                   std::none_of(walks.begin(), walks.end(), same_page)) {
            InFlight flight{std::move(miss), core.startWalk(access),
                            curCycle()};
            if (send(flight)) {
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
PccWalker::send(InFlight &flight)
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
    port.schedTimingReq(pkt, clockEdge());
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
        observe(flight->walk, value, flight->issued);
        flight->walk.provide(value);
    }
    if (send(*flight))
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
    // Two walkers may have been after different parts of one large page.
    if (walkers > 1 && core.lookupAgain(walk.access))
        core.tlbs.invalidate(walk.access.address);

    const uint64_t cycles = curCycle() - flight.started;
    if (!core.finishWalk(walk, flight.miss.forDirtyBit, cycles))
        return nullptr;
    if (trainOnWrongPath || !flight.miss.instruction)
        core.train(walk, cycles);
    if (!flight.miss.instruction)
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

/** Last of all, since a CPU may start another translation as one ends. */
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
