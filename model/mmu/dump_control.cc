#include "model/mmu/dump_control.hh"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

namespace pccsim
{

namespace
{

constexpr uint64_t maxPeriod = 0xffff;

} // namespace

DumpConfig
DumpConfig::read(const JsonTable &hardware)
{
    const JsonTable pcc = hardware["pcc"];
    return {pcc.get<uint64_t>("interval"), pcc.get<bool>("dump_when_full"),
            pcc.get<bool>("time_clock")};
}

DumpControl::DumpControl(Tracker &tracker, const DumpConfig &config)
    : tracker(tracker), config(config)
{
    if (config.interval < PCC_TICKS_PER_INTERVAL ||
        config.interval > maxInterval)
        throw std::invalid_argument("the dump interval must be 30 to 2^48");
}

void
DumpControl::updateDeadline()
{
    deadline = ticking() && areaFree()
                   ? config.interval * period / PCC_TICKS_PER_INTERVAL
                   : UINT64_MAX;
}

void
DumpControl::writeMsr(uint32_t msr, uint64_t value)
{
    switch (msr) {
    case PCC_MSR_AREA:
        _area = PhysAddr{value & pte::frame};
        sequence = acknowledged = 0;
        break;
    case PCC_MSR_CONTROL:
        if (!(control & PCC_CONTROL_CLOCK))
            elapsed = 0;
        control = value;
        break;
    case PCC_MSR_PERIOD:
        period = std::clamp<uint64_t>(value, 1, maxPeriod);
        break;
    case PCC_MSR_ACK:
        if (value == sequence)
            acknowledged = value;
        break;
    case PCC_MSR_DUMP:
        // A dump that is already on its way answers the request.
        demanded = areaFree();
        break;
    default:
        break;
    }
    updateDeadline();
    if (due())
        onDue();
}

void
DumpControl::freeze()
{
    frozen = true;
    elapsedAtFreeze = elapsed;
    updateDeadline();
}

void
DumpControl::thaw()
{
    if (std::exchange(frozen, false))
        elapsed = elapsedAtFreeze;
    updateDeadline();
}

uint32_t
DumpControl::due() const
{
    if (!areaFree())
        return 0;
    if (elapsed >= deadline)
        return PCC_REASON_TIMER;
    if (config.whenFull && ticking() && tracker.full())
        return PCC_REASON_FULL;
    return demanded ? PCC_REASON_DEMAND : 0;
}

std::vector<Write>
DumpControl::take(const CountersByRoot &spaces)
{
    const auto dump = std::make_unique<pcc_dump>();
    dump->reason = due();
    tracker.drain(*dump);
    if (std::max(dump->huge.entries, dump->giant.entries) > PCC_MAX_ENTRIES)
        throw std::invalid_argument("the tracker dumped over 4096 entries");

    std::vector<pcc_space> busiest;
    busiest.reserve(spaces.size());
    for (const auto &[root, used] : spaces) {
        busiest.push_back({raw(root), used[Counters::Instructions],
                           used[Counters::Walks], used[Counters::UserCycles],
                           used[Counters::WalkCycles]});
    }
    std::stable_sort(busiest.begin(), busiest.end(),
                     [](const pcc_space &a, const pcc_space &b) {
                         return a.instructions > b.instructions;
                     });
    dump->nr_spaces = std::min<size_t>(busiest.size(), PCC_MAX_SPACES);
    std::copy_n(busiest.begin(), dump->nr_spaces, dump->spaces);

    sequence++;
    elapsed = elapsedAtFreeze = 0;
    demanded = false;
    updateDeadline();

    const PhysAddr base = _area + offsetof(pcc_area, dump);
    const size_t entries = size_t{dump->huge.entries} + dump->giant.entries;
    return {
        Write::of(base, dump.get(),
                  offsetof(pcc_dump, spaces) +
                      dump->nr_spaces * sizeof(pcc_space)),
        Write::of(base + offsetof(pcc_dump, entries), dump->entries,
                  entries * sizeof(pcc_entry)),
        Write::of(_area + offsetof(pcc_area, sequence), &sequence,
                  sizeof(sequence)),
    };
}

void
DumpControl::archive(Archive &archive)
{
    archive(_area, control, period, sequence, acknowledged, elapsed,
            elapsedAtFreeze, demanded, frozen);
    updateDeadline();
}

} // namespace pccsim
