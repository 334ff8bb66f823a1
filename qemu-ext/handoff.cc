#include "qemu-ext/handoff.hh"

#include <nlohmann/json.hpp>

namespace pccsim
{

namespace fs = std::filesystem;

Handoff::Handoff(Platform &platform, const Guest &guest, size_t warm_lines,
                 const std::vector<uint64_t> &socket_of_core)
    : recentLines(warm_lines, socket_of_core),
      trace(platform.code, recentLines, socket_of_core.size()),
      platform(platform), guest(guest), warmLines(warm_lines),
      writer("snapshots")
{
    std::ifstream in("snapshots/points");
    uint64_t count = 0;
    uint64_t history = 0;
    for (std::string name; in >> name >> count;) {
        if (name == "loaded")
            whenLoaded = true;
        else if (name == "reading")
            readings.push_back(count);
        else if (name == "history")
            history = count;
        else
            points[Counters::workNamed(name)].push_back(count);
    }
    for (Core *core : platform.cores) {
        if (core->extension && !whenLoaded)
            core->extension->history.emplace(history);
    }
}

uint64_t
Handoff::until(Counters::Id work, const std::optional<Counters> &now) const
{
    if (!now || points[work].empty() || platform.rendezvous.underWay())
        return Platform::never;
    return points[work].front() - std::min(points[work].front(), (*now)[work]);
}

uint64_t
Handoff::until(Counters::Id work)
{
    const std::optional<Counters> now = platform.roi.measured();
    if (!now || work != Counters::Instructions || readings.empty())
        return until(work, now);
    const uint64_t next = std::max(readings.front(), (*now)[work]);
    return std::min(until(work, now), next - (*now)[work]);
}

void
Handoff::takeReadings(uint64_t instructions)
{
    for (; !readings.empty() && readings.front() <= instructions;
         readings.pop_front()) {
        nlohmann::json line = {{"at", readings.front()}};
        for (unsigned core = 0; core < platform.cores.size(); core++) {
            const Counters own = platform.roi.measuredOn(core);
            for (const Counters::Id id :
                 {Counters::Instructions, Counters::L1Misses, Counters::Walks,
                  Counters::FetchWalks})
                line["cores"][core][Counters::info[id].name] = own[id];
        }
        writeFile("snapshots/readings", line.dump() + "\n", std::ios::app);
    }
}

bool
Handoff::check()
{
    const std::optional<Counters> now = platform.roi.measured();
    if (now)
        takeReadings((*now)[Counters::Instructions]);
    const auto reached = [&](Counters::Id work) { return !until(work, now); };
    if (std::none_of(Counters::work.begin(), Counters::work.end(), reached))
        return false;
    platform.rendezvous.request();
    return true;
}

void
Handoff::archive(Archive &archive)
{
    const auto dropDone = [&](std::deque<uint64_t> &requests) {
        size_t left = requests.size();
        archive(left);
        requests.erase(requests.begin(),
                       requests.end() - static_cast<ptrdiff_t>(left));
    };
    std::for_each(points.begin(), points.end(), dropDone);
    dropDone(readings);
    archive(taken, recentLines, trace);
}

void
Handoff::loaded()
{
    if (whenLoaded)
        platform.rendezvous.request();
}

void
Handoff::parkFailed()
{
    // Init is about to read the run's own scripts, so there is no second try.
    if (whenLoaded)
        throw std::runtime_error("the guest's cores would not all stop");
}

bool
Handoff::parked()
{
    const std::string name = std::to_string(taken++);
    // Sets fill unevenly, so an exact number of lines would leave some empty.
    Snapshot snapshot{platform.rendezvous.tsc,
                      {},
                      recentLines.newest(warmLines * 3 / 2),
                      {}};
    bool history_cut = false;
    for (Core *core : platform.cores) {
        // Runs with other TLBs share the loaded guest.
        if (whenLoaded)
            break;
        const unsigned number = snapshot.cores.size();
        snapshot.branches.push_back(trace.branches(number));
        snapshot.codeLines.push_back(trace.latestLines(number));
        snapshot.cores.push_back(core->warmState());
        history_cut |= core->extension && core->extension->history->cut();
    }
    platform.saveMachine(snapshot.model);
    guest.forEachChangedPage([this](PhysAddr address, const uint8_t *bytes) {
        writer.setPage(address, bytes);
    });
    writer.finish(name, std::move(snapshot));

    const auto empty = nlohmann::ordered_json::object();
    nlohmann::ordered_json line = {{"name", name},
                                   {"files", empty},
                                   {"counts", empty},
                                   {"points", empty},
                                   {"history_cut", history_cut}};
    if (const std::optional<Counters> now = platform.roi.measured()) {
        for (const Counters::Id work : Counters::work) {
            std::deque<uint64_t> &left = points[work];
            const auto end =
                std::upper_bound(left.begin(), left.end(), (*now)[work]);
            line["counts"][Counters::info[work].name] = (*now)[work];
            line["points"][Counters::info[work].name] =
                std::vector(left.begin(), end);
            left.erase(left.begin(), end);
        }
    }
    // model/sim/host_files.hh says why the files' sizes are enough.
    for (const auto &file : fs::directory_iterator("guest/out"))
        line["files"][file.path().filename().string()] = file.file_size();
    writeFile("snapshots/taken", line.dump() + "\n", std::ios::app);
    return whenLoaded;
}

} // namespace pccsim
