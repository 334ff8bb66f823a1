#include "model/sim/wakeups.hh"

#include <algorithm>
#include <cstring>
#include <utility>

namespace pccsim
{

void
Wakeups::recordTo(const std::filesystem::path &file)
{
    out.open(file, std::ios::binary);
    sleeps.resize(cores.size());
}

void
Wakeups::flush()
{
    if (!sleeps.empty() && !out.flush()) {
        throw std::runtime_error("cannot record the cores' wake-ups: " +
                                 std::string(std::strerror(errno)));
    }
}

Wakeups::Work
Wakeups::workOf(unsigned core)
{
    const Counters counters = roi.measuredOn(core);
    Work work{};
    for (size_t i = 0; i < work.size(); i++)
        work[i] = counters[Counters::work[i]];
    return work;
}

void
Wakeups::write(const Row &row)
{
    out.write(reinterpret_cast<const char *>(&row), sizeof(row));
}

void
Wakeups::halted(unsigned core)
{
    if (!out.is_open())
        return;
    Sleep &sleep = sleeps[core].emplace();
    for (unsigned each = 0; each < cores.size(); each++)
        sleep.before.push_back(workOf(each));
    const auto stays_asleep = [](const std::optional<Sleep> &other) {
        return other && !other->waking;
    };
    if (recording() && std::all_of(sleeps.begin(), sleeps.end(), stays_asleep))
        write({Timer, core, core, sleep.before[core], sleep.before[core]});
}

void
Wakeups::sentInterrupt(unsigned core)
{
    const bool policy = cores[core]->kernelAccount != Account::Kernel;
    for (unsigned other = 0; other < sleeps.size(); other++) {
        std::optional<Sleep> &sleep = sleeps[other];
        if (!sleep || other == core)
            continue;
        Work work = workOf(core);
        for (size_t i = 0; policy && i < work.size(); i++)
            work[i] -= sleep->before[core][i];
        sleep->waking = {policy ? Policy : Program, other, core,
                         sleep->before[other], work};
    }
}

void
Wakeups::woke(unsigned core)
{
    if (!out.is_open())
        return;
    const auto sleep = std::exchange(sleeps[core], std::nullopt);
    if (recording() && sleep && sleep->waking)
        write(*sleep->waking);
}

} // namespace pccsim
