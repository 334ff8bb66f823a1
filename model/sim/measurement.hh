// The measured region: what the cores counted in it, and its report. A region
// may have several parts, which are summed.

#ifndef PCCSIM_MODEL_SIM_MEASUREMENT_HH
#define PCCSIM_MODEL_SIM_MEASUREMENT_HH

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/mmu/core.hh"
#include "model/sim/huge_usage.hh"
#include "model/sim/walk_breakdown.hh"
#include "model/sim/walk_profile.hh"
#include "model/sim/workloads.hh"

namespace pccsim
{

class Measurement
{
  public:
    static constexpr size_t maxMarks = 4096;
    static constexpr size_t maxRounds = 65536;

    explicit Measurement(const std::vector<Core *> &cores)
        : workloads(cores), cores(cores)
    {}

    void start();
    void stop();

    bool
    measuring() const
    {
        return running;
    }

    /** How many times it has started. */
    uint64_t
    parts() const
    {
        return started;
    }

    /** The sum over all cores since the machine started. */
    Counters total();
    /** The same by page-table root. */
    CountersByRoot spaces();
    /** The same within the region so far; nothing outside the region. */
    std::optional<Counters> measured();

    /** Each of the cores' trackers, once. */
    std::vector<Tracker *> trackers() const;

    void noteMarker(uint64_t op);
    void noteRound();
    /** @param kind A PCC_MEMORY_*. */
    void noteMapping(PhysAddr root, VirtAddr start, VirtAddr end,
                     uint64_t kind);
    /** @param number The guest's, for a workload. */
    void changeHuge(uint64_t number, int64_t pages);

    /** Has report() also write the region's walks to this file. */
    void profileWalks(const std::filesystem::path &file);

    /** As JSON, or "null" unless the region has ended. */
    std::string report();
    /** Writes engine.json, which holds how the run ended and the report. */
    void writeOutcome(const std::filesystem::path &file, const char *status);

    /** The breakdown and the profile are not saved. */
    void archive(Archive &archive);

    Workloads workloads;

  private:
    struct Reading
    {
        /** By core number. */
        std::map<uint64_t, Counters> cores;
        CountersByRoot spaces;
        Workloads::Totals workloads;
        Counters total;
        Statistics trackers;

        void
        archive(Archive &archive)
        {
            archive(total, cores, spaces, workloads, trackers);
        }
    };

    Reading read();
    void countLateDumps();
    void skipGap(const Reading &now);
    void updateHugeUsage();
    void takeSamples();

    const std::vector<Core *> &cores;
    bool running = false;
    uint64_t started = 0;
    /** The first moves forward over each gap between parts. */
    Reading first;
    Reading last;
    /** Each marker inside the region, with the totals up to it. */
    std::vector<std::pair<uint64_t, Counters>> marks;
    /** The region's user accesses at the start of each of a policy's rounds.
     */
    std::vector<uint64_t> rounds;
    /** By the guest's number for a workload. The first is their sum. */
    std::array<HugeUsage, PCC_MAX_WORKLOADS + 1> huge;
    WalkBreakdown breakdown;

    WalkProfile profile;
    std::filesystem::path profileFile;
    /** For the profile: a workload's index, a root, a start and an end. */
    std::set<std::array<uint64_t, 4>> promotable;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_MEASUREMENT_HH
