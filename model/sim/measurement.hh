// What the cores counted during the region of interest (ROI), the measured
// part of a run. The ROI may have several parts, whose counts are summed.

#ifndef PCCSIM_MODEL_SIM_MEASUREMENT_HH
#define PCCSIM_MODEL_SIM_MEASUREMENT_HH

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/mmu/core.hh"
#include "model/sim/fault_times.hh"
#include "model/sim/huge_usage.hh"
#include "model/sim/requests.hh"
#include "model/sim/walk_breakdown.hh"
#include "model/sim/walk_profile.hh"
#include "model/sim/workloads.hh"

namespace pccsim
{

class Measurement
{
  public:
    static constexpr size_t maxMarks = 4096;
    static constexpr size_t maxMappings = 4096;
    static constexpr size_t maxRounds = 65536;

    explicit Measurement(const std::vector<Core *> &cores)
        : workloads(cores), faults(cores), cores(cores)
    {}

    void start();
    void stop();

    bool
    measuring() const
    {
        return running;
    }

    /** How many parts of the ROI have begun. */
    uint64_t
    parts() const
    {
        return started;
    }

    /** Every core counts but a client's, which is the last. */
    size_t
    countedCores() const
    {
        return cores.size() - hasClient;
    }

    /** The sum over all cores since the machine started. */
    Counters total();
    /** The same sum over the ROI so far; nothing if the ROI is not running. */
    std::optional<Counters> measured();
    /** What one core has counted in the ROI so far. */
    Counters measuredOn(unsigned core);

    /** The cores' trackers. One that they share is listed once. */
    std::vector<Tracker *> trackers() const;

    void noteMarker(uint64_t op);
    void noteRound();
    /** @param kind A PCC_MEMORY_*. */
    void noteMapping(PhysAddr root, VirtAddr start, VirtAddr end,
                     uint64_t kind);
    /** @param number The workload's number, counted from 1. */
    void changeHuge(uint64_t number, int64_t pages);

    /** Makes report() also write the ROI's walks to this file. */
    void profileWalks(const std::filesystem::path &file);

    /** Returns JSON, which is "null" unless the ROI has ended. */
    std::string report();
    /** Writes engine.json, which holds how the run ended and the report. */
    void writeOutcome(const std::filesystem::path &file, const char *status);

    void archive(Archive &archive);

    /** Covers the breakdown and the profile of walks, which no window needs.
     */
    void
    archiveProfiles(Archive &archive)
    {
        archive(breakdown, profile, promotable, mappings);
    }

    Workloads workloads;
    FaultTimes faults;
    /** If there is a client, markers delimit its requests. */
    bool hasClient = false;
    Requests requests;
    /** The modelled host, if there is one. */
    Host *host = nullptr;

  private:
    /** Every counter at one moment. */
    struct Reading
    {
        /** By core number. */
        std::map<uint64_t, Counters> cores;
        Workloads::Totals programs;
        Counters total;
        Statistics trackers;

        void
        archive(Archive &archive)
        {
            archive(total, cores, programs, trackers);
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
    /** The ROI's counts are last - first, so gaps are added to `first`. */
    Reading first;
    Reading last;
    /** Each marker inside the ROI, with the counts up to it. */
    std::vector<std::pair<uint64_t, Counters>> marks;
    /** The ROI's user accesses at the start of each of the policy's rounds. */
    std::vector<uint64_t> rounds;
    /** How many rounds started before the ROI did. */
    uint64_t roundsBefore = 0;
    /** By the workload's number, counted from 1. Element 0 is their sum. */
    std::array<HugeUsage, PCC_MAX_WORKLOADS + 1> huge;
    WalkBreakdown breakdown;

    WalkProfile profile;
    std::filesystem::path profileFile;
    /** Mappings that can be promoted: workload index, root, start and end. */
    std::set<std::array<uint64_t, 4>> promotable;
    /** The root, start and end of each mapping of at least 2MB. */
    std::set<std::array<uint64_t, 3>> mappings;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_MEASUREMENT_HH
