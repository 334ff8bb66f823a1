#include "model/platform.hh"

#include <cstddef>

namespace pccsim
{

void
Platform::writeMsr(unsigned number, uint32_t msr, uint64_t value)
{
    Core &core = *cores.at(number);
    switch (msr) {
    case PCC_MSR_HOST:
        return serve(PhysAddr{value});
    case PCC_MSR_ACTIVITY:
        return setActivity(core, value);
    case PCC_MSR_MARKER:
        return marker(number, value);
    case PCC_MSR_NOTIFY:
        notifyVector = value;
        return;
    case PCC_MSR_MEASURE:
        return measure(value);
    case PCC_MSR_SKIP:
        return setAlarm(value);
    case PCC_MSR_LENGTH:
        length = value;
        counted = true;
        initRoot = core.paging.root;
        return;
    case PCC_MSR_PARK:
        return rendezvous.arrive(number, value);
    case PCC_MSR_OWNER:
        return region.workloads.assign(PhysAddr{value & pte::frame},
                                       value & ~pte::frame);
    case PCC_MSR_HUGE:
        return region.changeHuge(value >> 32, static_cast<int32_t>(value));
    case PCC_MSR_MAPPING:
        return noteMapping(core, value);
    case PCC_MSR_AREA: {
        const std::array<uint64_t, 3> head = {PCC_SIGNATURE, PCC_ABI_VERSION};
        const PhysAddr area{value & pte::frame};
        uint8_t last = 0;
        // An area that is not wholly in memory switches the PCC off.
        if (!raw(area) ||
            !engine.readMemory(area + (sizeof(pcc_area) - 1), &last, 1) ||
            !engine.writeMemory(area, head.data(), sizeof(head)))
            value = 0;
        [[fallthrough]];
    }
    default:
        return core.dump.writeMsr(msr, value);
    }
}

void
Platform::setActivity(Core &core, uint64_t activity)
{
    core.settle();
    const Account before = core.kernelAccount;
    core.kernelAccount = activity == PCC_ACTIVITY_POLICY ? Account::Policy
                         : activity == PCC_ACTIVITY_SCAN ? Account::Scan
                                                         : Account::Kernel;
    if (before == Account::Kernel && core.kernelAccount != before) {
        region.noteRound();
        engine.announce(Engine::Event::PolicyStart);
    } else if (core.kernelAccount == Account::Kernel &&
               before != Account::Kernel) {
        engine.announce(Engine::Event::PolicyStop);
    }
}

void
Platform::noteMapping(const Core &core, uint64_t value)
{
    std::array<uint64_t, 2> range{};
    if (engine.readMemory(core.dump.area() + offsetof(pcc_area, range),
                          range.data(), sizeof(range))) {
        region.noteMapping(PhysAddr{value & pte::frame}, VirtAddr{range[0]},
                           VirtAddr{range[1]}, value & ~pte::frame);
    }
}

void
Platform::serve(PhysAddr address)
{
    pcc_host_request request{};
    if (!engine.readMemory(address, &request, sizeof(request)))
        return;
    if (request.op == PCC_HOST_STAGE) {
        return engine.announce(request.offset == PCC_STAGE_BOOTED
                                   ? Engine::Event::Booted
                                   : Engine::Event::Loaded);
    }
    if (request.op == PCC_HOST_EXIT) {
        return engine.announce(request.offset == PCC_EXIT_DONE
                                   ? Engine::Event::Done
                                   : Engine::Event::Panic);
    }
    request.result = files.serve(request);
    engine.writeMemory(address, &request,
                       request.op == PCC_HOST_LIST ||
                               request.op == PCC_HOST_LINK
                           ? offsetof(pcc_host_request, spans)
                           : offsetof(pcc_host_request, path));
}

void
Platform::marker(unsigned core, uint64_t op)
{
    if (endsLeft) {
        region.noteMarker(op);
        if (op == PCC_M5OP_WORK_END && endsLeft != PCC_MEASURE_UNTIL_STOPPED) {
            if (endsLeft == 1)
                measure(0);
            else
                endsLeft--;
        }
    }
    if (!counted)
        notify(core, op);
}

void
Platform::setAlarm(uint64_t instructions)
{
    alarmAt = instructions
                  ? region.total()[Counters::Instructions] + instructions
                  : 0;
    engine.announce(Engine::Event::Alarm);
}

uint64_t
Platform::untilAlarm()
{
    if (!alarmAt)
        return never;
    const uint64_t now = region.total()[Counters::Instructions];
    return alarmAt > now ? alarmAt - now : 1;
}

void
Platform::ringIfDue(unsigned core)
{
    if (!alarmAt || region.total()[Counters::Instructions] < alarmAt)
        return;
    // The guest holds the thread that a marker interrupts, and init must run.
    if (cores.at(core)->paging.root == initRoot)
        return setAlarm(1);
    const uint64_t op = endsLeft ? PCC_M5OP_WORK_END : PCC_M5OP_WORK_BEGIN;
    setAlarm(0);
    measure(0);
    notify(core, op);
}

void
Platform::notify(unsigned core, uint64_t op)
{
    const PhysAddr area = cores.at(core)->dump.area();
    if (notifyVector && raw(area)) {
        engine.writeMemory(area + offsetof(pcc_area, marker), &op, sizeof(op));
        engine.interrupt(core, notifyVector);
    }
}

void
Platform::measure(uint64_t ends)
{
    if (ends && !endsLeft) {
        endsLeft = ends;
        region.start();
        setAlarm(length);
        for (Core *core : cores)
            core->dump.thaw();
        engine.announce(Engine::Event::MeasureStart);
    } else if (!ends && endsLeft) {
        endsLeft = 0;
        region.stop();
        setAlarm(0);
        for (Core *core : cores)
            core->dump.freeze();
        engine.announce(Engine::Event::MeasureStop);
    }
}

void
Platform::save(State &state) const
{
    state.put(notifyVector, endsLeft, alarmAt, length, counted, initRoot);
    region.save(state);
}

void
Platform::load(State &state)
{
    state.get(notifyVector, endsLeft, alarmAt, length, counted, initRoot);
    region.load(state);
}

void
Platform::saveMachine(State &state)
{
    region.total();
    save(state);
    for (const Core *core : cores) {
        core->save(state);
        core->dump.save(state);
    }
    for (const Tracker *tracker : region.trackers())
        tracker->save(state);
}

void
Platform::loadMachine(State &state)
{
    load(state);
    for (Core *core : cores) {
        core->load(state);
        core->dump.load(state);
    }
    for (Tracker *tracker : region.trackers())
        tracker->load(state);
    if (state.position != state.words.size())
        throw std::invalid_argument(
            "the tracker's load() reads less than its save() wrote");
    engine.announce(Engine::Event::Alarm);
}

} // namespace pccsim
