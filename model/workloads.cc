#include "model/workloads.hh"

namespace pccsim
{

Counters
Workloads::countersOf(PhysAddr root)
{
    Counters sum;
    for (Core *core : cores) {
        const Spaces &spaces = core->spaces();
        if (const auto found = spaces.find(root); found != spaces.end())
            sum += found->second;
    }
    return sum;
}

void
Workloads::assign(PhysAddr root, uint64_t number)
{
    Owner &owner = owners[root];
    if (owner.number == number)
        return;
    const Counters now = countersOf(root);
    if (owner.number)
        retired[owner.number - 1] += now - owner.before;
    owner = {number, now};
}

uint64_t
Workloads::numberOf(PhysAddr root) const
{
    const auto found = owners.find(root);
    return found == owners.end() ? 0 : found->second.number;
}

Workloads::Totals
Workloads::totals()
{
    Totals sums = retired;
    for (const auto &[root, owner] : owners) {
        if (owner.number)
            sums[owner.number - 1] += countersOf(root) - owner.before;
    }
    return sums;
}

void
Workloads::save(State &state) const
{
    saveCounters(state, retired);
    state.put(owners.size());
    for (const auto &[root, owner] : owners) {
        state.put(root, owner.number);
        owner.before.save(state);
    }
}

void
Workloads::load(State &state)
{
    loadCounters(state, retired);
    owners.clear();
    for (uint64_t left = state.next(); left; left--) {
        Owner &owner = owners[PhysAddr{state.next()}];
        owner.number = state.next();
        owner.before.load(state);
    }
}

} // namespace pccsim
