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

namespace pccsim
{

/** Keeps the highest eight bits of each value, so it is accurate to 1%. */
class Histogram
{
  public:
    void
    add(uint64_t value)
    {
        largest = std::max(largest, value);
        unsigned shift = 0;
        while (value >> shift > 255)
            shift++;
        counts[value >> shift << shift]++;
        total++;
    }

    /** The least value that this percentage of the values do not exceed. */
    uint64_t
    percentile(uint64_t percent) const
    {
        uint64_t seen = 0;
        for (const auto &[value, count] : counts) {
            seen += count;
            if (100 * seen >= percent * total)
                return value;
        }
        return 0;
    }

    void
    archive(Archive &archive)
    {
        archive(total, largest, counts);
    }

    uint64_t total = 0;
    uint64_t largest = 0;

  private:
    std::map<uint64_t, uint64_t> counts;
};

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
