#include "model/sim/platform.hh"

#include <cstddef>

#include "model/sim/hypercalls.hh"

namespace pccsim
{

namespace
{

PhysAddr
frameAt(uint32_t number)
{
    return PhysAddr{number * bytesOf(PageSize::Base)};
}

} // namespace

void
Platform::addHost(const JsonTable &hardware)
{
    if (!hardware["vm"].get<bool>("enabled"))
        return;
    roi.host = &host.emplace(HostConfig::read(hardware));
    host->clock = [this] {
        uint64_t accesses = 0;
        for (const Core *core : cores)
            accesses += core->counters[Counters::Accesses];
        return accesses;
    };
    host->shootDown = [this] {
        for (Core *core : cores)
            core->hostShootdown();
    };
}

void
Platform::addCore(unsigned number, Core &core)
{
    cores.resize(std::max<size_t>(cores.size(), number + 1));
    cores[number] = &core;
    if (host)
        core.addHost(*host);
    core.masterOf = [this](PhysAddr root) {
        return roi.workloads.masterOf(root);
    };
}

void
Platform::profileSources(const std::filesystem::path &file)
{
    sourcesFile = file;
    SourceProfile &profile = sources.emplace(engine, roi);
    files.onRead = [&profile](const auto &...read) {
        profile.tables.code.noteRead(read...);
    };
    for (size_t number = 0; number < cores.size(); number++) {
        cores[number]->onDataWalk = [this, number, &profile](const Walk &walk,
                                                             uint64_t cycles) {
            if (roi.measuring() && number < roi.countedCores())
                profile.walked(walk, cycles, codeAlias);
        };
    }
}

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
        return setLimit(value);
    case PCC_MSR_LENGTH:
        roiLength = value;
        roiIsInInstructions = true;
        initRoot = core.paging.root;
        return;
    case PCC_MSR_PARK:
        return rendezvous.arrive(number, value);
    case PCC_MSR_COPY:
        return roi.workloads.noteCopy(frameAt(value >> 32), frameAt(value));
    case PCC_MSR_HYPERCALL:
        if (host)
            host->hypercall(PhysAddr{value}, core.counters);
        return;
    case PCC_MSR_VM:
        if (host)
            serveGuest(*host, engine, cores, PhysAddr{value}, core.counters);
        return;
    case PCC_MSR_ALARM:
        alarmAfter = value;
        return;
    case PCC_MSR_OWNER:
        if (sources)
            sources->forked(PhysAddr{value & pte::frame}, core.paging.root);
        return roi.workloads.assign(PhysAddr{value & pte::frame},
                                    value & ~pte::frame, core.paging.root);
    case PCC_MSR_PROGRAM:
        if (sources)
            sources->executed(PhysAddr{value});
        return nameProgram(core, PhysAddr{value});
    case PCC_MSR_HUGE:
        return roi.changeHuge(value >> 32, static_cast<int32_t>(value));
    case PCC_MSR_MAPPING:
        return noteMapping(core, value);
    case PCC_MSR_FAULT_BEGIN:
        if (roi.measuring() && number < roi.countedCores())
            roi.faults.begin(number, value);
        return;
    case PCC_MSR_FAULT_END:
        return roi.faults.end(value);
    case PCC_MSR_CLIENT:
        roi.hasClient = value && value == cores.size() - 1;
        return;
    case PCC_MSR_CONTROL:
        tracked |= (value & (PCC_CONTROL_CLOCK | PCC_CONTROL_TRACK)) != 0;
        // A client's PCC neither counts walks nor starts rounds.
        if (number >= roi.countedCores())
            value &= ~uint64_t{PCC_CONTROL_CLOCK | PCC_CONTROL_TRACK};
        return core.dump.writeMsr(msr, value);
    case PCC_MSR_SAMPLES:
    case PCC_MSR_SAMPLER:
    case PCC_MSR_SAMPLES_READ:
        core.updateCounters();
        if (number < roi.countedCores())
            core.sampler.writeMsr(msr, value);
        return;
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
    core.updateCounters();
    const Account before = core.kernelAccount;
    if (activity & PCC_ACTIVITY_NEW_ROUND)
        roi.noteRound();
    activity &= ~uint64_t{PCC_ACTIVITY_NEW_ROUND};
    core.kernelAccount = activity == PCC_ACTIVITY_POLICY ? Account::Policy
                         : activity == PCC_ACTIVITY_SCAN ? Account::Scan
                                                         : Account::Kernel;
    if (before == Account::Kernel && core.kernelAccount != before) {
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
        roi.noteMapping(PhysAddr{value & pte::frame}, VirtAddr{range[0]},
                        VirtAddr{range[1]}, value & ~pte::frame);
        if (sources && (value & ~pte::frame) <= PCC_MEMORY_SHARED)
            sources->notePromotable(PhysAddr{value & pte::frame},
                                    {range[0], range[1]});
    }
}

void
Platform::nameProgram(const Core &core, PhysAddr root)
{
    std::array<char, sizeof(pcc_area::range) + 1> name{};
    if (engine.readMemory(core.dump.area() + offsetof(pcc_area, range),
                          name.data(), name.size() - 1))
        roi.workloads.name(root, name.data());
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
        if (sources)
            writeFile(sourcesFile, sources->json());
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
    roi.noteMarker(op);
    if (endMarkersLeft) {
        if (op == PCC_M5OP_WORK_END &&
            endMarkersLeft != PCC_MEASURE_UNTIL_STOPPED) {
            if (endMarkersLeft == 1)
                measure(0);
            else
                endMarkersLeft--;
        }
    }
    if (!roiIsInInstructions)
        notify(core, op);
}

void
Platform::setLimit(uint64_t instructions)
{
    instructionLimit =
        instructions ? roi.total()[Counters::Instructions] + instructions : 0;
    engine.announce(Engine::Event::LimitChanged);
}

uint64_t
Platform::untilLimit()
{
    const uint64_t next = std::min(instructionLimit ? instructionLimit : never,
                                   alarmAt ? alarmAt : never);
    if (next == never)
        return never;
    const uint64_t now = roi.total()[Counters::Instructions];
    return next > now ? next - now : 1;
}

void
Platform::checkAlarm(unsigned core)
{
    if (!alarmAt || roi.total()[Counters::Instructions] < alarmAt)
        return;
    alarmAt = 0;
    const uint64_t due = 1;
    const PhysAddr area = cores.at(core)->dump.area();
    engine.writeMemory(area + offsetof(pcc_area, alarm), &due, sizeof(due));
    engine.interrupt(core, PCC_NOTIFY_VECTOR);
    engine.announce(Engine::Event::LimitChanged);
}

void
Platform::checkLimit(unsigned core)
{
    checkAlarm(core);
    if (!instructionLimit ||
        roi.total()[Counters::Instructions] < instructionLimit)
        return;
    // The guest pauses the thread that a marker interrupts. Init must not be
    // paused, so try again after the next instruction.
    if (cores.at(core)->paging.root == initRoot)
        return setLimit(1);
    const uint64_t op =
        endMarkersLeft ? PCC_M5OP_WORK_END : PCC_M5OP_WORK_BEGIN;
    setLimit(0);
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
    if (ends && !endMarkersLeft) {
        endMarkersLeft = ends;
        roi.start();
        if (const uint64_t after = std::exchange(alarmAfter, 0))
            alarmAt = roi.total()[Counters::Instructions] + after;
        setLimit(roiLength);
        for (Core *core : cores) {
            core->dump.thaw();
            core->sampler.frozen = false;
        }
        engine.announce(Engine::Event::MeasureStart);
    } else if (!ends && endMarkersLeft) {
        endMarkersLeft = 0;
        roi.stop();
        wakeups.flush();
        setLimit(0);
        for (Core *core : cores) {
            core->dump.freeze();
            core->sampler.frozen = true;
        }
        engine.announce(Engine::Event::MeasureStop);
    }
}

void
Platform::archive(Archive &archive)
{
    archive(notifyVector, endMarkersLeft, instructionLimit, roiLength,
            roiIsInInstructions, initRoot, alarmAfter, alarmAt, tracked, roi);
    if (host)
        archive(*host);
}

void
Platform::archiveMachine(Archive archive)
{
    archive(*this);
    for (Core *core : cores)
        archive(*core, core->dump);
    // Runs with other trackers share a guest whose own have been idle.
    if (!tracked)
        return;
    for (Tracker *tracker : roi.trackers())
        archive(*tracker);
}

void
Platform::archiveGuest(Archive &archive)
{
    archiveMachine(archive);
    archive(files, sleepTimer, rendezvous);
}

void
Platform::saveMachine(State &state)
{
    for (const Core *core : cores)
        core->updateCounters();
    archiveMachine({state, Archive::Save});
}

void
Platform::loadMachine(State &state)
{
    archiveMachine({state, Archive::Load});
    if (state.position != state.words.size())
        throw std::invalid_argument(
            "the tracker's load() reads less than its save() wrote");
    engine.announce(Engine::Event::LimitChanged);
}

} // namespace pccsim
