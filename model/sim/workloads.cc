#include "model/sim/workloads.hh"

#include <algorithm>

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

uint64_t
Workloads::find(uint64_t number, const std::string &name)
{
    const auto place = [&](const std::string &wanted) {
        const auto is = [&](const Program &program) {
            return program.number == number && program.name == wanted;
        };
        return std::find_if(programs.begin(), programs.end(), is) -
               programs.begin();
    };
    size_t found = place(name);
    const bool no_room = found == programs.size() && found >= maxPrograms;
    if (no_room)
        found = place("(others)");
    if (found == programs.size())
        programs.push_back({number, no_room ? "(others)" : name});
    return found;
}

void
Workloads::give(PhysAddr root, uint64_t program)
{
    Owner &owner = owners[root];
    if (owner.program == program)
        return;
    const Counters now = countersOf(root);
    if (owner.program)
        fromEarlierOwners[owner.program] += now - owner.before;
    owner = {program, now};
}

void
Workloads::assign(PhysAddr root, uint64_t number, PhysAddr parent)
{
    masters.erase(root);
    const uint64_t parents = programOf(masterOf(parent));
    give(root,
         programs[parents].number == number ? parents : find(number, ""));
}

void
Workloads::name(PhysAddr root, const std::string &name)
{
    if (const uint64_t number = numberOf(root))
        give(root, find(number, name));
}

uint64_t
Workloads::programOf(PhysAddr root) const
{
    const auto found = owners.find(root);
    return found == owners.end() ? 0 : found->second.program;
}

Workloads::Totals
Workloads::totals()
{
    Totals sums = fromEarlierOwners;
    for (const auto &[root, owner] : owners) {
        if (owner.program)
            sums[owner.program] += countersOf(root) - owner.before;
    }
    return sums;
}

Workloads::Totals
Workloads::byWorkload(const Totals &by_program) const
{
    Totals sums;
    for (const auto &[program, counters] : by_program)
        sums[programs.at(program).number - 1] += counters;
    return sums;
}

} // namespace pccsim
