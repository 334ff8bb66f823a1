// Measures a server's work for each request, which is all that its cores do
// from a begin marker to the next end marker.

#ifndef PCCSIM_MODEL_SIM_REQUESTS_HH
#define PCCSIM_MODEL_SIM_REQUESTS_HH

#include <map>
#include <utility>
#include <vector>

#include "model/counters.hh"
#include "model/sim/histogram.hh"

namespace pccsim
{

class Requests
{
  public:
    /** @param now The server's counters. */
    void
    begin(const Counters &now)
    {
        unpaired += std::exchange(open, true);
        start = now;
    }

    /** Measuring starts a while after the first request's marker. */
    void
    restart(const Counters &now)
    {
        start = now;
    }

    void
    end(const Counters &now)
    {
        if (!std::exchange(open, false)) {
            unpaired++;
            return;
        }
        const Counters used = now - start;
        uint64_t work = 0, busy = 0;
        for (const Counters::Id id : Counters::work)
            work += used[id];
        for (int id = Counters::UserCycles; id < Counters::IdleCycles; id++)
            busy += used.values[id];
        instructions.add(work);
        cycles.add(busy);

        std::vector<uint64_t> &sums = groups[Histogram::rounded(work)];
        sums.resize(1 + Counters::work.size());
        sums[0]++;
        for (size_t kind = 0; kind < Counters::work.size(); kind++)
            sums[1 + kind] += used[Counters::work[kind]];
    }

    void
    archive(Archive &archive)
    {
        archive(open, start, unpaired, instructions, cycles, groups);
    }

    /** Each access of a string instruction counts as an instruction. */
    Histogram instructions;
    Histogram cycles;
    /**
     * For the requests of each length: how many there were, and their sum of
     * each of Counters::work. A sampled run estimates their cycles from it.
     */
    std::map<uint64_t, std::vector<uint64_t>> groups;
    /** Markers that came out of turn, as when requests overlap. */
    uint64_t unpaired = 0;

  private:
    bool open = false;
    Counters start;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_REQUESTS_HH
