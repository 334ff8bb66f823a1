// Records which core woke which during the region of interest (ROI). From
// this, scripts/pccsim/sampling/elapsed.py works out how long the cores would
// have waited for each other on a detailed CPU.
//
// The file is rows of 64-bit numbers: a Cause, the woken core, the waking
// core, and then each of the two cores' Counters::work in the ROI so far.

#ifndef PCCSIM_MODEL_SIM_WAKEUPS_HH
#define PCCSIM_MODEL_SIM_WAKEUPS_HH

#include <filesystem>
#include <fstream>
#include <optional>
#include <vector>

#include "model/sim/measurement.hh"

namespace pccsim
{

class Wakeups
{
  public:
    /** A store here, to the local APIC, interrupts another core. */
    static constexpr PhysAddr interruptCommand{0xfee00300};

    Wakeups(const std::vector<Core *> &cores, Measurement &roi)
        : cores(cores), roi(roi)
    {}

    /** Nothing is recorded until this is called. */
    void recordTo(const std::filesystem::path &file);
    /** @throws std::runtime_error if the disk refused any row. */
    void flush();

    void halted(unsigned core);
    void sentInterrupt(unsigned core);
    void woke(unsigned core);

    void
    archive(Archive &archive)
    {
        archive(sleeps);
    }

  private:
    enum Cause : uint8_t {
        Program,
        /** The waker's work is only what it did while the other slept. */
        Policy,
        /** Every core halted, so only a timer can wake one. */
        Timer,
        /** One did. There is a row for each other core, as its waker. */
        AfterTimer,
    };

    using Work = std::array<uint64_t, Counters::work.size()>;

    struct Row
    {
        uint64_t cause;
        uint64_t woken;
        uint64_t waker;
        Work ofWoken;
        Work ofWaker;

        void
        archive(Archive &archive)
        {
            archive(cause, woken, waker, ofWoken, ofWaker);
        }
    };

    struct Sleep
    {
        bool halted = false;
        /** Every core's work when this one began to wait. */
        std::vector<Work> before;
        /** The latest interrupt since then, which is taken to be for it. */
        std::optional<Row> waking;

        void
        archive(Archive &archive)
        {
            archive(halted, before, waking);
        }
    };

    bool
    recording() const
    {
        // A timed server has one core, and its time is only its own work.
        return out.is_open() && roi.measuring() && !roi.hasClient;
    }

    bool allAsleep() const;
    Work workOf(unsigned core);
    void write(const Row &row);

    const std::vector<Core *> &cores;
    Measurement &roi;
    std::ofstream out;
    /** By core number. */
    std::vector<Sleep> sleeps;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WAKEUPS_HH
