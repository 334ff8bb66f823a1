// Measures how long the guest's page faults take. The guest says when each
// begins and ends.
//
// A fault's length is all that its first core did meanwhile, so it includes
// any time that the thread waited. In instructions, each load or store of a
// string instruction counts as one, since one of those can clear a page.

#ifndef PCCSIM_MODEL_SIM_FAULT_TIMES_HH
#define PCCSIM_MODEL_SIM_FAULT_TIMES_HH

#include <map>
#include <vector>

#include "model/mmu/core.hh"
#include "model/sim/histogram.hh"

namespace pccsim
{

class FaultTimes
{
  public:
    explicit FaultTimes(const std::vector<Core *> &cores) : cores(cores) {}

    void
    begin(unsigned core, uint64_t thread)
    {
        open[thread] = read(core);
    }

    void
    end(uint64_t thread)
    {
        const auto found = open.find(thread);
        if (found == open.end())
            return;
        const Moment now = read(found->second.core);
        instructions.add(now.instructions - found->second.instructions);
        cycles.add(now.cycles - found->second.cycles);
        open.erase(found);
    }

    /** Forgets the faults that are under way, when measuring stops. */
    void
    abandon()
    {
        open.clear();
    }

    void
    archive(Archive &archive)
    {
        archive(instructions, cycles, open);
    }

    Histogram instructions;
    Histogram cycles;

  private:
    struct Moment
    {
        unsigned core = 0;
        uint64_t instructions = 0;
        uint64_t cycles = 0;

        void
        archive(Archive &archive)
        {
            archive(core, instructions, cycles);
        }
    };

    Moment
    read(unsigned core) const
    {
        cores[core]->updateCounters();
        const Counters &counters = cores[core]->counters;
        Moment now{core};
        for (const Counters::Id work : Counters::work)
            now.instructions += counters[work];
        for (int id = Counters::UserCycles; id <= Counters::IdleCycles; id++)
            now.cycles += counters.values[id];
        return now;
    }

    const std::vector<Core *> &cores;
    /** The start of each fault that is under way, by its thread. */
    std::map<uint64_t, Moment> open;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_FAULT_TIMES_HH
