// The whole machine as the guest's MSR writes see it: it routes them to the
// cores' dump units, keeps the measured region, and serves the host's files.

#ifndef PCCSIM_MODEL_PLATFORM_HH
#define PCCSIM_MODEL_PLATFORM_HH

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "model/core.hh"
#include "model/engine.hh"
#include "model/rendezvous.hh"
#include "model/walk_profile.hh"

namespace pccsim
{

class Platform
{
  public:
    static constexpr size_t maxMarks = 4096;
    static constexpr size_t maxRounds = 65536;
    static constexpr uint64_t never = UINT64_MAX;

    Platform(Engine &engine, std::filesystem::path folder)
        : rendezvous(engine, cores), engine(engine), folder(std::move(folder))
    {}

    static bool
    owns(uint64_t msr)
    {
        return msr >= PCC_MSR_FIRST && msr <= PCC_MSR_LAST;
    }

    void writeMsr(unsigned core, uint32_t msr, uint64_t value);

    /** A core executed PCC_M5OP_WORK_BEGIN or PCC_M5OP_WORK_END. */
    void marker(unsigned core, uint64_t op);

    /** The sum over all cores since the machine started. */
    Counters total();

    bool
    measuring() const
    {
        return endsLeft != 0;
    }

    /** The same since the region's start; nothing outside the region. */
    std::optional<Counters> measured();

    /** User instructions until the engine must call ringIfDue(). */
    uint64_t untilAlarm();
    /** Makes up a marker, if this core's user code has reached the count. */
    void ringIfDue(unsigned core);

    /** Has report() also write the region's walks to this file. */
    void profileWalks(const std::filesystem::path &file);

    /** The measured region as JSON, or "null" unless it has ended. */
    std::string report();

    void save(State &state) const;
    void load(State &state);

    /** Those, with every core, dump unit and tracker: for a hand-off. */
    void saveMachine(State &state);
    void loadMachine(State &state);

    /** By core number. The engine fills this in. */
    std::vector<Core *> cores;
    Rendezvous rendezvous;

  private:
    struct Reading
    {
        std::vector<Counters> cores;
        Spaces spaces;
        Counters total;
        Statistics trackers;
    };

    Reading read();
    std::vector<Tracker *> trackers() const;
    void measure(uint64_t ends);
    void setAlarm(uint64_t instructions);
    void notify(unsigned core, uint64_t op);
    void setActivity(Core &core, uint64_t activity);
    void serve(PhysAddr address);

    Engine &engine;
    std::filesystem::path folder;
    uint8_t notifyVector = 0;
    uint64_t endsLeft = 0;
    bool ended = false;
    Reading start;
    Reading stop;
    /** Each marker inside the region, with the totals up to it. */
    std::vector<std::pair<uint64_t, Counters>> marks;
    /** The region's user accesses at the start of each of the policy's rounds.
     */
    std::vector<uint64_t> rounds;

    // A region in instructions ignores the program's own markers.
    uint64_t alarmAt = 0;
    uint64_t length = 0;
    bool counted = false;
    PhysAddr initRoot{};

    WalkProfile profile;
    std::filesystem::path profileFile;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PLATFORM_HH
