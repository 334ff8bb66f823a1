#include "model/platform.hh"

#include <algorithm>
#include <cstddef>
#include <fstream>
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
    case PCC_MSR_SKIP:
        return setAlarm(value);
    case PCC_MSR_LENGTH:
        length = value;
        counted = true;
        initRoot = core.paging.root;
        return;
    case PCC_MSR_PARK:
        return rendezvous.arrive(number, value);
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
        if (const auto now = measured(); now && rounds.size() < maxRounds)
            rounds.push_back((*now)[Counters::Accesses]);
        engine.announce(Engine::Event::PolicyStart);
    } else if (core.kernelAccount == Account::Kernel &&
               before != Account::Kernel) {
        engine.announce(Engine::Event::PolicyStop);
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
    if (!counted)
        notify(core, op);
}

void
Platform::setAlarm(uint64_t instructions)
{
    alarmAt =
        instructions ? total()[Counters::Instructions] + instructions : 0;
    engine.announce(Engine::Event::Alarm);
}

uint64_t
Platform::untilAlarm()
{
    if (!alarmAt)
        return never;
    const uint64_t now = total()[Counters::Instructions];
    return alarmAt > now ? alarmAt - now : 1;
}

void
Platform::ringIfDue(unsigned core)
{
    if (!alarmAt || total()[Counters::Instructions] < alarmAt)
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
    if (ends && !endsLeft && !ended) {
        endsLeft = ends;
        start = read();
        setAlarm(length);
        engine.announce(Engine::Event::MeasureStart);
    } else if (!ends && endsLeft) {
        endsLeft = 0;
        ended = true;
        stop = read();
        setAlarm(0);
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

std::optional<Counters>
Platform::measured()
{
    return endsLeft ? std::optional(total() - start.total) : std::nullopt;
}

void
Platform::profileWalks(const std::filesystem::path &file)
{
    profileFile = file;
    for (Core *core : cores) {
        core->onWalk = [this](const Walk &walk) {
            uint64_t time = -start.total[Counters::Accesses];
            for (const Core *each : cores)
                time += each->counters[Counters::Accesses];
            if (endsLeft)
                profile.count(time, walk.paging.root, walk.access.address);
        };
    }
}

std::vector<Tracker *>
Platform::trackers() const
{
    std::vector<Tracker *> distinct;
    for (const Core *core : cores) {
        if (!std::count(distinct.begin(), distinct.end(), &core->dump.tracker))
            distinct.push_back(&core->dump.tracker);
    }
    return distinct;
}

Platform::Reading
Platform::read()
{
    Reading now;
    now.total = total();
    for (Core *core : cores) {
        now.cores.push_back(core->counters);
        for (const auto &[root, used] : core->spaces())
            now.spaces[root] += used;
    }
    for (const Tracker *tracker : trackers()) {
        for (const auto &[name, count] : tracker->statistics()) {
            if (name.find_first_not_of(
                    "abcdefghijklmnopqrstuvwxyz0123456789_") !=
                std::string::npos) {
                throw std::invalid_argument("name the tracker's statistic '" +
                                            name + "' with a-z, 0-9 and _");
            }
            now.trackers[name] += count;
        }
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
    out << ",\n\"rounds\":";
    printList(out, rounds, [&](uint64_t accesses) { out << accesses; });
    out << ",\n\"tracker\":";
    printList(out, stop.trackers, [&](const auto &statistic) {
        const auto &[name, count] = statistic;
        out << "[\"" << name << "\","
            << static_cast<int64_t>(count - start.trackers[name]) << ']';
    });
    out << '}';

    if (!profileFile.empty()) {
        std::ofstream file(profileFile);
        profile.write(file);
        if (!file.flush())
            throw std::runtime_error("cannot write " + profileFile.string());
    }
    return out.str();
}

void
Platform::save(State &state) const
{
    state.put(notifyVector, endsLeft, ended, alarmAt, length, counted,
              initRoot);
    for (const Reading *reading : {&start, &stop}) {
        reading->total.save(state);
        saveSpaces(state, reading->spaces);
        state.put(reading->cores.size());
        for (const Counters &counters : reading->cores)
            counters.save(state);
        state.put(reading->trackers.size());
        for (const auto &[name, count] : reading->trackers) {
            state.putText(name);
            state.put(count);
        }
    }
    state.put(rounds.size());
    state.words.insert(state.words.end(), rounds.begin(), rounds.end());
    state.put(marks.size());
    for (const auto &[op, counters] : marks) {
        state.put(op);
        counters.save(state);
    }
}

void
Platform::load(State &state)
{
    state.get(notifyVector, endsLeft, ended, alarmAt, length, counted,
              initRoot);
    for (Reading *reading : {&start, &stop}) {
        reading->total.load(state);
        reading->spaces = loadSpaces(state);
        reading->cores.clear();
        for (uint64_t left = state.next(); left; left--)
            reading->cores.emplace_back().load(state);
        reading->trackers.clear();
        for (uint64_t left = state.next(); left; left--) {
            const std::string name = state.nextText();
            reading->trackers[name] = state.next();
        }
    }
    rounds.clear();
    for (uint64_t left = state.next(); left; left--)
        rounds.push_back(state.next());
    marks.clear();
    for (uint64_t left = state.next(); left; left--)
        marks.emplace_back(state.next(), Counters{}).second.load(state);
}

void
Platform::saveMachine(State &state)
{
    total();
    save(state);
    for (const Core *core : cores) {
        core->save(state);
        core->dump.save(state);
    }
    for (const Tracker *tracker : trackers())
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
    for (Tracker *tracker : trackers())
        tracker->load(state);
    if (state.position != state.words.size())
        throw std::invalid_argument(
            "the tracker's load() reads less than its save() wrote");
    engine.announce(Engine::Event::Alarm);
}

} // namespace pccsim
