#include "qemu-ext/pacer.hh"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/sim/code_profile.hh"

namespace pccsim
{

namespace
{

template <class Row>
void
add(Row &sum, const Row &row, double times = 1)
{
    for (size_t i = 0; i < row.size(); i++)
        sum[i] += times * row[i];
}

} // namespace

Pacer::Pacer(size_t cores, std::istream &rates)
    : clocks(cores), worked(cores), path(cores), spun(cores)
{
    for (double &rate : usual)
        rates >> rate;
    bool string = false;
    uint64_t pc = 0;
    for (double rate = 0; rates >> string >> pc >> rate;)
        ofPieces[string][pc >> CodeProfile::pieceShift] = rate;
    start();
}

double
Pacer::rateAt(VirtAddr pc, bool string) const
{
    const auto &known = ofPieces[string];
    const auto found = known.find(raw(pc) >> CodeProfile::pieceShift);
    return found == known.end() ? usual[2 * string + isUser(pc)]
                                : found->second;
}

void
Pacer::startTurn(unsigned core)
{
    if (std::exchange(clocks[core].halted, false))
        follow(core, latest);
    // QEMU looks at its timers between turns, so a lone core takes turns too.
    turnEnd = clocks[core].time + 8 * quantum;
    for (unsigned other = 0; other < clocks.size(); other++) {
        if (other != core && !clocks[other].halted)
            turnEnd = std::min(turnEnd, clocks[other].time + quantum);
    }
    latest = core;
}

Pacer::Table
Pacer::pathOf(unsigned core) const
{
    Table found = clocks[core].waited;
    add(found[core], clocks[core].own);
    return found;
}

double
Pacer::follow(unsigned core, unsigned other)
{
    Clock &clock = clocks[core];
    const double wait = clocks[other].time - clock.time;
    if (wait <= 0)
        return 0;
    clock.time = clocks[other].time;
    clock.waited = pathOf(other);
    add(clock.waited[core], clock.own, -1);
    return wait;
}

void
Pacer::paused(unsigned core, size_t kind)
{
    Clock &clock = clocks[core];
    if (std::exchange(clock.sincePause, 0) > spinBlocks)
        clock.pauses = 0;
    if (clock.pauses < spinPauses)
        clock.pauses++;
    else
        clock.spun[kind] += follow(core, furthest());
    endTurn();
}

void
Pacer::halted(unsigned core)
{
    clocks[core].halted = true;
    endTurn();
}

unsigned
Pacer::furthest() const
{
    const auto earlier = [](const Clock &a, const Clock &b) {
        return a.time < b.time;
    };
    return std::max_element(clocks.begin(), clocks.end(), earlier) -
           clocks.begin();
}

double
Pacer::now() const
{
    return clocks[furthest()].time;
}

void
Pacer::start()
{
    for (Clock &clock : clocks) {
        clock.own = clock.spun = {};
        clock.waited = Table(clocks.size());
    }
}

void
Pacer::stop()
{
    const Table last = pathOf(latest);
    for (size_t core = 0; core < clocks.size(); core++) {
        add(worked[core], clocks[core].own);
        add(path[core], last[core]);
        add(spun[core], clocks[core].spun);
    }
}

std::string
Pacer::report() const
{
    return nlohmann::json{{"worked", worked}, {"path", path}, {"spun", spun}}
        .dump();
}

} // namespace pccsim
