// The measured region as JSON, which scripts/pccsim/runs/metrics.py reads.

#include <fstream>
#include <sstream>

#include "model/measurement.hh"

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

std::ostream &
operator<<(std::ostream &out, const HugeUsage &usage)
{
    return out << "{\"peak_huge_bytes\":" << usage.peakBytes()
               << ",\"mean_huge_bytes\":" << usage.meanBytes() << '}';
}

template <class Items, class Print>
void
printList(std::ostream &out, const char *name, const Items &items, Print print)
{
    out << ",\n\"" << name << "\":[";
    const char *separator = "";
    for (const auto &item : items) {
        out << std::exchange(separator, ",\n");
        print(item);
    }
    out << ']';
}

} // namespace

std::string
Measurement::report()
{
    if (running || !started)
        return "null";

    std::ostringstream out;
    out << "{\"parts\":" << started << ",\"huge\":" << huge[0];
    printList(out, "cores", last.cores, [&](auto core) {
        // A round that was under way at the end still collects its dumps.
        core.second[Counters::Dumps] =
            cores[core.first]->counters[Counters::Dumps];
        out << core.second - first.cores[core.first];
    });
    printList(out, "spaces", last.spaces, [&](const auto &space) {
        out << "{\"root\":" << raw(space.first)
            << ",\"counters\":" << space.second - first.spaces[space.first]
            << '}';
    });
    printList(out, "workloads", last.workloads, [&](const auto &workload) {
        const auto &[index, counters] = workload;
        out << "{\"index\":" << index << ",\"huge\":" << huge.at(index + 1)
            << ",\"counters\":" << counters - first.workloads[index] << '}';
    });
    printList(out, "marks", marks, [&](const auto &mark) {
        out << "{\"marker\":\""
            << (mark.first == PCC_M5OP_WORK_BEGIN ? "begin" : "end")
            << "\",\"counters\":" << mark.second << '}';
    });
    printList(out, "rounds", rounds,
              [&](uint64_t accesses) { out << accesses; });
    printList(out, "tracker", last.trackers, [&](const auto &statistic) {
        const auto &[name, count] = statistic;
        out << "[\"" << name << "\","
            << static_cast<int64_t>(count - first.trackers[name]) << ']';
    });
    size_t kind = 0;
    printList(out, "census", census.walks, [&](uint64_t walks) {
        out << "[\"" << WalkCensus::names[kind++] << "\"," << walks << ']';
    });
    printList(out, "promotable", promotable, [&](const auto &range) {
        out << '[' << range[0] << ',' << range[1] << ',' << range[2] << ','
            << range[3] << ']';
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

} // namespace pccsim
