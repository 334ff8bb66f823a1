// Receives the guest's MSR writes, which are its only way to call the
// simulator. It passes each to the core's PCC registers, the measurement or
// the host's files.
//
// It also decides when the region of interest (ROI) ends: at one of the
// program's markers, or at a limit on user instructions.

#ifndef PCCSIM_MODEL_SIM_PLATFORM_HH
#define PCCSIM_MODEL_SIM_PLATFORM_HH

#include <filesystem>
#include <utility>

#include "model/mmu/core.hh"
#include "model/profile/source_profile.hh"
#include "model/sim/code_profile.hh"
#include "model/sim/engine.hh"
#include "model/sim/host_files.hh"
#include "model/sim/measurement.hh"
#include "model/sim/rendezvous.hh"
#include "model/sim/sleep_timer.hh"
#include "model/sim/wakeups.hh"

namespace pccsim
{

class Platform
{
  public:
    static constexpr uint64_t never = UINT64_MAX;

    Platform(Engine &engine, std::filesystem::path folder)
        : rendezvous(engine, cores), roi(cores), wakeups(cores, roi),
          sleepTimer(cores), code(roi.workloads), engine(engine),
          files(std::move(folder), engine)
    {}

    static bool
    owns(uint64_t msr)
    {
        return msr >= PCC_MSR_FIRST && msr <= PCC_MSR_LAST;
    }

    void writeMsr(unsigned core, uint32_t msr, uint64_t value);

    /** A core executed PCC_M5OP_WORK_BEGIN or PCC_M5OP_WORK_END. */
    void marker(unsigned core, uint64_t op);

    /** User instructions until the engine must call checkLimit(). */
    uint64_t untilLimit();
    /** If the limit is reached, sends the guest a begin or an end marker. */
    void checkLimit(unsigned core);

    void archive(Archive &archive);

    /**
     * For a snapshot: also covers each core, its registers and its tracker.
     */
    void saveMachine(State &state);
    void loadMachine(State &state);
    /** Covers the same, and what the guest has done with the host's files. */
    void archiveGuest(Archive &archive);

    /** If vm.enabled is set, models the host. Call it before addCore(). */
    void addHost(const JsonTable &hardware);
    void addCore(unsigned number, Core &core);

    /**
     * Call it after addCore(), and before the guest starts a workload. The
     * file is written as the guest ends.
     */
    void profileSources(const std::filesystem::path &file);

    /** By core number. */
    std::vector<Core *> cores;
    Rendezvous rendezvous;
    Measurement roi;
    Wakeups wakeups;
    SleepTimer sleepTimer;
    /** Only a sampled run fills it. */
    CodeProfile code;
    std::optional<SourceProfile> sources;
    /** What SourceProfile::walked() is given as the alias. */
    uint16_t codeAlias = 0;

  private:
    void archiveMachine(Archive archive);
    void measure(uint64_t ends);
    void setLimit(uint64_t instructions);
    void checkAlarm(unsigned core);
    void notify(unsigned core, uint64_t op);
    void setActivity(Core &core, uint64_t activity);
    void noteMapping(const Core &core, uint64_t value);
    void nameProgram(const Core &core, PhysAddr root);
    void serve(PhysAddr address);

    Engine &engine;
    HostFiles files;
    std::filesystem::path sourcesFile;
    std::optional<Host> host;
    uint8_t notifyVector = 0;
    /** Whether the guest has ever turned a tracker on. */
    bool tracked = false;
    uint64_t endMarkersLeft = 0;

    // An ROI that is given in instructions ignores the program's own markers.
    uint64_t instructionLimit = 0;
    uint64_t roiLength = 0;
    bool roiIsInInstructions = false;
    PhysAddr initRoot{};

    // In user instructions: into the ROI, and then since the machine started.
    uint64_t alarmAfter = 0;
    uint64_t alarmAt = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_PLATFORM_HH
