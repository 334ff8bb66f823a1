#include "model/sim/workloads.hh"

namespace pccsim
{

Counters
Workloads::countersOf(PhysAddr root)
{
    Counters sum;
    for (Core *core : cores) {
        const CountersByRoot &spaces = core->spaces();
        if (const auto found = spaces.find(root); found != spaces.end())
            sum += found->second;
    }
    return sum;
}

void
Workloads::assign(PhysAddr root, uint64_t number)
{
    masters.erase(root);
    Owner &owner = owners[root];
    if (owner.number == number)
        return;
    const Counters now = countersOf(root);
    if (owner.number)
        fromEarlierOwners[owner.number - 1] += now - owner.before;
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
    Totals sums = fromEarlierOwners;
    for (const auto &[root, owner] : owners) {
        if (owner.number)
            sums[owner.number - 1] += countersOf(root) - owner.before;
    }
    return sums;
}

} // namespace pccsim
