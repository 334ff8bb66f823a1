#include "model/sim/measurement.hh"

#include <algorithm>

namespace pccsim
{

namespace
{

/** Adds to `first` all that was counted from `last` to `now`. */
template <class Table>
void
skip(Table &first, Table &last, const Table &now)
{
    for (const auto &[key, count] : now)
        first[key] += count - last[key];
}

} // namespace

void
Measurement::start()
{
    if (started++)
        skipGap(read());
    else
        first = read();
    running = true;
    requests.restart(total());
    if (host)
        host->setRunning(true);
    takeSamples();
}

void
Measurement::stop()
{
    updateHugeUsage();
    running = false;
    if (host)
        host->setRunning(false);
    faults.abandon();
    last = read();
}

void
Measurement::countLateDumps()
{
    // A round that was under way when the ROI ended still collects its dumps.
    for (auto &[number, counters] : last.cores)
        counters[Counters::Dumps] = cores[number]->counters[Counters::Dumps];
}

void
Measurement::skipGap(const Reading &now)
{
    countLateDumps();
    skip(first.cores, last.cores, now.cores);
    skip(first.programs, last.programs, now.programs);
    skip(first.trackers, last.trackers, now.trackers);
    first.total += now.total - last.total;
}

void
Measurement::takeSamples()
{
    for (size_t number = 0; number < countedCores(); number++) {
        cores[number]->onSample = [this](const Walk &walk) {
            return running
                       ? breakdown.sample(workloads.masterOf(walk.paging.root),
                                          walk.access.address)
                       : 0;
        };
    }
}

Counters
Measurement::total()
{
    Counters sum;
    for (size_t number = 0; number < countedCores(); number++) {
        cores[number]->updateCounters();
        sum += cores[number]->counters;
    }
    return sum;
}

std::optional<Counters>
Measurement::measured()
{
    return running ? std::optional(total() - first.total) : std::nullopt;
}

Counters
Measurement::measuredOn(unsigned core)
{
    if (!started || core >= countedCores())
        return {};
    cores[core]->updateCounters();
    return (running ? cores[core]->counters : last.cores[core]) -
           first.cores[core];
}

std::vector<Tracker *>
Measurement::trackers() const
{
    std::vector<Tracker *> distinct;
    for (const Core *core : cores) {
        if (!std::count(distinct.begin(), distinct.end(), &core->dump.tracker))
            distinct.push_back(&core->dump.tracker);
    }
    return distinct;
}

void
Measurement::noteMarker(uint64_t op)
{
    if (hasClient && op == PCC_M5OP_WORK_BEGIN)
        requests.begin(total());
    else if (hasClient && running)
        requests.end(total());
    else if (const auto now = measured(); now && marks.size() < maxMarks)
        marks.emplace_back(op, *now);
}

void
Measurement::noteRound()
{
    roundsBefore += !started;
    if (const auto now = measured(); now && rounds.size() < maxRounds)
        rounds.push_back((*now)[Counters::Accesses]);
}

void
Measurement::noteMapping(PhysAddr root, VirtAddr start, VirtAddr end,
                         uint64_t kind)
{
    if (start >= end || kind >= PCC_MEMORY_KINDS)
        return;
    breakdown.classify(root, start, end, kind);
    const uint64_t number = workloads.numberOf(root);
    if (!profileFile.empty() && number && kind <= PCC_MEMORY_SHARED)
        promotable.insert({number - 1, raw(root), raw(start), raw(end)});
    // The guest reports each mapping whole under this kind, after the others.
    if (kind == PCC_MEMORY_PARTIAL && mappings.size() < maxMappings &&
        raw(end) - raw(start) >= bytesOf(PageSize::Huge))
        mappings.insert({raw(root), raw(start), raw(end)});
}

void
Measurement::updateHugeUsage()
{
    if (const auto now = measured()) {
        for (HugeUsage &usage : huge)
            usage.holdUntil((*now)[Counters::Instructions]);
    }
}

void
Measurement::changeHuge(uint64_t number, int64_t pages)
{
    if (!number || number >= huge.size())
        return;
    updateHugeUsage();
    huge[0].pages += pages;
    huge[number].pages += pages;
}

void
Measurement::profileWalks(const std::filesystem::path &file)
{
    profileFile = file;
    for (size_t number = 0; number < cores.size(); number++) {
        cores[number]->onWalk = [this, number](const Walk &walk) {
            uint64_t time = -first.total[Counters::Accesses];
            for (size_t each = 0; each < countedCores(); each++)
                time += cores[each]->counters[Counters::Accesses];
            if (running && number < countedCores())
                profile.count(time, workloads.masterOf(walk.paging.root),
                              walk.access.address);
        };
    }
}

Measurement::Reading
Measurement::read()
{
    Reading now{{}, workloads.totals(), total(), {}};
    for (size_t number = 0; number < countedCores(); number++) {
        now.cores[number] = cores[number]->counters;
        // A server's time is only its own work.
        now.cores[number][Counters::SleepCycles] *= !hasClient;
    }
    const auto add = [&](const Statistics &statistics, const char *prefix) {
        for (const auto &[name, count] : statistics) {
            if (name.find_first_not_of(
                    "abcdefghijklmnopqrstuvwxyz0123456789_") !=
                std::string::npos) {
                throw std::invalid_argument("name the plug-in's statistic '" +
                                            name + "' with a-z, 0-9 and _");
            }
            now.trackers[prefix + name] += count;
        }
    };
    for (const Tracker *tracker : trackers())
        add(tracker->statistics(), "");
    for (size_t number = 0; number < countedCores(); number++) {
        if (const auto &extension = cores[number]->extension)
            add(extension->statistics(), "mmu_");
    }
    return now;
}

void
Measurement::archive(Archive &archive)
{
    archive(running, started, workloads, first, last);
    for (HugeUsage &usage : huge)
        archive(usage.pages, usage.peak, usage.integral, usage.time);
    archive(rounds, roundsBefore, marks, faults, hasClient, requests);
    if (archive.direction == Archive::Load)
        takeSamples();
}

} // namespace pccsim
