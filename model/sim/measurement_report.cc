// Reports the region of interest as JSON, from which scripts/pccsim/runs
// derives the metrics in result.json.

#include <nlohmann/json.hpp>

#include "model/sim/host_files.hh"
#include "model/sim/measurement.hh"

namespace pccsim
{

using Json = nlohmann::ordered_json;

void
to_json(Json &json, const Counters &counters)
{
    for (size_t i = 0; i < Counters::Count; i++)
        json[Counters::info[i].name] = counters.values[i];
}

void
to_json(Json &json, const HugeUsage &usage)
{
    json = {{"peak_huge_bytes", usage.peakBytes()},
            {"mean_huge_bytes", usage.meanBytes()}};
}

std::string
Measurement::report()
{
    if (running || !started)
        return Json().dump();
    if (!profileFile.empty())
        writeFile(profileFile, profile.csv());

    Json json = {{"parts", started}, {"huge", huge[0]}};
    for (const char *list :
         {"cores", "workloads", "programs", "marks", "tracker", "census"})
        json[list] = Json::array();
    countLateDumps();
    for (const auto &[number, counters] : last.cores)
        json["cores"] += counters - first.cores[number];
    Workloads::Totals grown;
    for (const auto &[id, counters] : last.programs) {
        grown[id] = counters - first.programs[id];
        const auto &[number, name] = workloads.programs.at(id);
        if (grown[id][Counters::Instructions]) {
            json["programs"] += {{"id", id},
                                 {"workload", number - 1},
                                 {"name", name},
                                 {"counters", grown[id]}};
        }
    }
    for (const auto &[index, counters] : workloads.byWorkload(grown)) {
        json["workloads"] += {{"index", index},
                              {"huge", huge.at(index + 1)},
                              {"counters", counters}};
    }
    for (const auto &[op, counters] : marks) {
        const char *marker = op == PCC_M5OP_WORK_BEGIN ? "begin" : "end";
        json["marks"] += {{"marker", marker}, {"counters", counters}};
    }
    for (const auto &[name, count] : last.trackers) {
        const auto growth = static_cast<int64_t>(count - first.trackers[name]);
        json["tracker"] += Json::array({name, growth});
    }
    for (size_t kind = 0; kind < breakdown.walks.size(); kind++) {
        json["census"] +=
            Json::array({WalkBreakdown::names[kind], breakdown.walks[kind]});
    }
    json["fault_times"] = Json::object();
    for (const auto &[unit, times] :
         {std::pair("_fault_instructions", &faults.instructions),
          std::pair("_fault_cycles", &faults.cycles),
          std::pair("_request_instructions", &requests.instructions),
          std::pair("_request_cycles", &requests.cycles)}) {
        if (!times->total)
            continue;
        Json &figures = json["fault_times"];
        figures[std::string("median") + unit] = times->percentile(50);
        figures[std::string("p99") + unit] = times->percentile(99);
        figures[std::string("longest") + unit] = times->largest;
    }
    json["requests"] = Json::array();
    for (const auto &[length, sums] : requests.groups)
        json["requests"] += sums;
    json["unpaired_markers"] = requests.unpaired;
    json["rounds"] = rounds;
    json["rounds_before"] = roundsBefore;
    json["promotable"] = promotable;
    json["mappings"] = mappings;
    json["host_pages"] = host ? host->map() : "";
    // A program's name may be any bytes.
    return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void
Measurement::writeOutcome(const std::filesystem::path &file,
                          const char *status)
{
    const Json json = {{"status", status}, {"region", Json::parse(report())}};
    writeFile(file, json.dump() + "\n");
}

} // namespace pccsim
