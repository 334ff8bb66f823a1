#include "qemu-ext/handoff.hh"

#include <nlohmann/json.hpp>

namespace pccsim
{

namespace
{

namespace fs = std::filesystem;

// Indexed by Account. A policy's scans count as the policy.
constexpr std::array<const char *, 3> names = {"user", "kernel", "policy"};

} // namespace

Handoff::Handoff(Platform &platform, const Guest &guest, size_t warm_lines)
    : platform(platform), guest(guest), warmLines(warm_lines),
      writer("snapshots")
{
    std::ifstream in("snapshots/points");
    uint64_t count = 0;
    for (std::string name; in >> name >> count;) {
        const auto *found = std::find(names.begin(), names.end(), name);
        if (found == names.end())
            whenLoaded = true;
        else
            points[found - names.begin()].push_back(count);
    }
}

std::optional<Handoff::Counts>
Handoff::counts()
{
    const std::optional<Counters> now = platform.roi.measured();
    if (!now)
        return std::nullopt;
    return Counts{(*now)[Counters::Instructions],
                  (*now)[Counters::KernelInstructions],
                  (*now)[Counters::PolicyInstructions] +
                      (*now)[Counters::ScanInstructions]};
}

uint64_t
Handoff::until(Account account)
{
    const size_t i = std::min(static_cast<size_t>(account), accounts - 1);
    const std::optional<Counts> now = counts();
    if (!now || points[i].empty() || platform.rendezvous.underWay())
        return Platform::never;
    return points[i].front() - std::min(points[i].front(), (*now)[i]);
}

void
Handoff::check()
{
    if (!until(Account::User) || !until(Account::Kernel) ||
        !until(Account::Policy))
        platform.rendezvous.request();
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
    Snapshot snapshot{
        platform.rendezvous.tsc, {}, recentLines.newest(warmLines)};
    platform.saveMachine(snapshot.model);
    guest.forEachPage([this](PhysAddr address, const uint8_t *bytes) {
        writer.addPage(address, bytes);
    });
    writer.finish(name, snapshot);

    nlohmann::ordered_json line = {{"name", name}};
    if (const std::optional<Counts> now = counts()) {
        for (size_t i = 0; i < accounts; i++) {
            std::deque<uint64_t> &left = points[i];
            const auto end =
                std::upper_bound(left.begin(), left.end(), (*now)[i]);
            line[names[i]] = (*now)[i];
            line[std::string(names[i]) + "_points"] =
                std::vector(left.begin(), end);
            left.erase(left.begin(), end);
        }
    }
    // model/sim/host_files.hh says why the files' sizes are enough.
    line["files"] = nlohmann::ordered_json::object();
    for (const auto &file : fs::directory_iterator("guest/out"))
        line["files"][file.path().filename().string()] = file.file_size();
    writeFile("snapshots/taken", line.dump() + "\n", std::ios::app);
    return whenLoaded;
}

} // namespace pccsim
