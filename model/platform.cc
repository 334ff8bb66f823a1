#include "model/platform.hh"

#include <cstddef>
#include <sstream>

#include "model/host_files.hh"

namespace pccsim
{

namespace
{

std::ostream &
operator<<(std::ostream &out, const Counters &counters)
{
    for (size_t i = 0; i < Counters::Count; i++) {
        out << (i ? ",\"" : "{\"") << Counters::info[i].name
            << "\":" << counters.values[i];
    }
    return out << '}';
}

template <class Items, class Print>
void
printList(std::ostream &out, const Items &items, Print print)
{
    out << '[';
    const char *separator = "";
    for (const auto &item : items) {
        out << std::exchange(separator, ",\n");
        print(item);
    }
    out << ']';
}

} // namespace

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
    if (before == Account::Kernel && core.kernelAccount != before)
        engine.announce(Engine::Event::PolicyStart);
    else if (core.kernelAccount == Account::Kernel &&
             before != Account::Kernel)
        engine.announce(Engine::Event::PolicyStop);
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
    request.result = serveFile(folder, request, engine);
    engine.writeMemory(address, &request,
                       request.op == PCC_HOST_LIST
                           ? offsetof(pcc_host_request, spans)
                           : offsetof(pcc_host_request, path));
}

void
Platform::marker(unsigned core, uint64_t op)
{
    if (endsLeft) {
        if (marks.size() < maxMarks)
            marks.emplace_back(op, total() - start.total);
        if (op == PCC_M5OP_WORK_END && endsLeft != PCC_MEASURE_UNTIL_STOPPED) {
            if (endsLeft == 1)
                measure(0);
            else
                endsLeft--;
        }
    }
    const PhysAddr area = cores.at(core)->dump.area();
    if (notifyVector && raw(area)) {
        engine.writeMemory(area + offsetof(pcc_area, marker), &op, sizeof(op));
        engine.interrupt(core, notifyVector);
    }
}

void
Platform::measure(uint64_t ends)
{
    if (ends && !endsLeft && !ended) {
        endsLeft = ends;
        start = snapshot();
        engine.announce(Engine::Event::MeasureStart);
    } else if (!ends && endsLeft) {
        endsLeft = 0;
        ended = true;
        stop = snapshot();
        for (Core *core : cores)
            core->dump.freeze();
        engine.announce(Engine::Event::MeasureStop);
    }
}

Counters
Platform::total()
{
    Counters sum;
    for (Core *core : cores) {
        core->settle();
        sum += core->counters;
    }
    return sum;
}

Platform::Snapshot
Platform::snapshot()
{
    Snapshot now;
    now.total = total();
    for (Core *core : cores) {
        now.cores.push_back(core->counters);
        for (const auto &[root, used] : core->spaces())
            now.spaces[root] += used;
    }
    return now;
}

std::string
Platform::report()
{
    if (!ended)
        return "null";

    // A round that was under way at the end still collects its dumps.
    std::vector<Counters> used;
    for (size_t i = 0; i < cores.size(); i++) {
        stop.cores[i][Counters::Dumps] = cores[i]->counters[Counters::Dumps];
        used.push_back(stop.cores[i] - start.cores[i]);
    }

    std::ostringstream out;
    out << "{\"cores\":";
    printList(out, used, [&](const Counters &core) { out << core; });
    out << ",\n\"spaces\":";
    printList(out, stop.spaces, [&](const auto &space) {
        out << "{\"root\":" << raw(space.first)
            << ",\"counters\":" << space.second - start.spaces[space.first]
            << '}';
    });
    out << ",\n\"marks\":";
    printList(out, marks, [&](const auto &mark) {
        out << "{\"marker\":\""
            << (mark.first == PCC_M5OP_WORK_BEGIN ? "begin" : "end")
            << "\",\"counters\":" << mark.second << '}';
    });
    out << '}';
    return out.str();
}

void
Platform::save(State &state) const
{
    state.put(notifyVector, endsLeft, ended);
    for (const Snapshot *snapshot : {&start, &stop}) {
        snapshot->total.save(state);
        saveSpaces(state, snapshot->spaces);
        state.put(snapshot->cores.size());
        for (const Counters &counters : snapshot->cores)
            counters.save(state);
    }
    state.put(marks.size());
    for (const auto &[op, counters] : marks) {
        state.put(op);
        counters.save(state);
    }
}

void
Platform::load(State &state)
{
    state.get(notifyVector, endsLeft, ended);
    for (Snapshot *snapshot : {&start, &stop}) {
        snapshot->total.load(state);
        snapshot->spaces = loadSpaces(state);
        snapshot->cores.clear();
        for (uint64_t left = state.next(); left; left--)
            snapshot->cores.emplace_back().load(state);
    }
    marks.clear();
    for (uint64_t left = state.next(); left; left--)
        marks.emplace_back(state.next(), Counters{}).second.load(state);
}

} // namespace pccsim
