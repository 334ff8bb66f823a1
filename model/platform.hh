// The whole machine as the guest's MSR writes see it: it routes them to the
// cores' dump units, keeps the measured region, and serves the host's files.

#ifndef PCCSIM_MODEL_PLATFORM_HH
#define PCCSIM_MODEL_PLATFORM_HH

#include <filesystem>
#include <string>
#include <utility>

#include "model/core.hh"
#include "model/engine.hh"

namespace pccsim
{

class Platform
{
  public:
    static constexpr size_t maxMarks = 4096;

    Platform(Engine &engine, std::filesystem::path folder)
        : engine(engine), folder(std::move(folder))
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

    /** The measured region as JSON, or "null" unless it has ended. */
    std::string report();

    void save(State &state) const;
    void load(State &state);

    /** By core number. The engine fills this in. */
    std::vector<Core *> cores;

  private:
    struct Snapshot
    {
        std::vector<Counters> cores;
        Spaces spaces;
        Counters total;
    };

    Snapshot snapshot();
    void measure(uint64_t ends);
    void setActivity(Core &core, uint64_t activity);
    void serve(PhysAddr address);

    Engine &engine;
    std::filesystem::path folder;
    uint8_t notifyVector = 0;
    uint64_t endsLeft = 0;
    bool ended = false;
    Snapshot start;
    Snapshot stop;
    /** Each marker inside the region, with the totals up to it. */
    std::vector<std::pair<uint64_t, Counters>> marks;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_PLATFORM_HH
