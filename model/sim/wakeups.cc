#include "model/sim/wakeups.hh"

#include <algorithm>
#include <cstring>
#include <utility>

namespace pccsim
{

void
Wakeups::recordTo(const std::filesystem::path &file)
{
    out.open(file, std::ios::binary | std::ios::app);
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

bool
Wakeups::allAsleep() const
{
    return std::all_of(sleeps.begin(), sleeps.end(), [](const Sleep &each) {
        return each.halted && !each.waking;
    });
}

void
Wakeups::halted(unsigned core)
{
    if (!out.is_open())
        return;
    Sleep &sleep = sleeps[core];
    const Work own = workOf(core);
    // A timer or a hand-off wakes a core only for a moment, and its wait goes
    // on. It has ended if another core woke it, or if it ran user code.
    if (sleep.before.empty() || sleep.waking ||
        sleep.before[core][0] != own[0]) {
        sleep = {};
        for (unsigned each = 0; each < cores.size(); each++)
            sleep.before.push_back(workOf(each));
    }
    sleep.before[core] = own;
    sleep.halted = true;
    if (recording() && allAsleep())
        write({Timer, core, core, own, own});
}

void
Wakeups::sentInterrupt(unsigned core)
{
    const bool policy = cores[core]->kernelAccount != Account::Kernel;
    for (unsigned other = 0; other < sleeps.size(); other++) {
        Sleep &sleep = sleeps[other];
        if (!sleep.halted || other == core)
            continue;
        Work work = workOf(core);
        for (size_t i = 0; policy && i < work.size(); i++)
            work[i] -= sleep.before[core][i];
        sleep.waking = {policy ? Policy : Program, other, core,
                        sleep.before[other], work};
    }
}

void
Wakeups::woke(unsigned core)
{
    if (recording() && allAsleep()) {
        for (unsigned other = 0; other < cores.size(); other++) {
            if (other != core)
                write({AfterTimer, core, other, workOf(core), workOf(other)});
        }
    }
    if (out.is_open() && std::exchange(sleeps[core].halted, false) &&
        sleeps[core].waking && recording())
        write(*sleeps[core].waking);
}

} // namespace pccsim
