// Makes the cores and the guest's clock keep gem5's time. Each core has a
// clock, which each instruction advances by what an earlier sample found that
// its code costs. The core that is behind runs, so threads meet, wait and are
// scheduled much as on a detailed CPU.
//
// Each clock also knows whose work it is made of: its critical path. A core
// that has waited for another takes that core's path with its time.

#ifndef PCCSIM_QEMU_EXT_PACER_HH
#define PCCSIM_QEMU_EXT_PACER_HH

#include <array>
#include <istream>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/counters.hh"

namespace pccsim
{

class Pacer
{
  public:
    /** Work of this kind takes time, but is on no path. */
    static constexpr size_t unmeasured = Counters::work.size();

    /**
     * @param rates Starts with the usual cycles of a kernel instruction, a
     * user's, a kernel string access and a user's. Each further line is 1 for
     * strings or else 0, the virtual address of a piece, and its own cycles.
     */
    Pacer(size_t cores, std::istream &rates);

    double rateAt(VirtAddr pc, bool string) const;

    /**
     * @param kind Its place in Counters::work.
     * @return Whether the core's turn is over.
     */
    bool
    ran(unsigned core, size_t kind, double cycles)
    {
        if (core != latest || !inTurn)
            startTurn(core);
        Clock &clock = clocks[core];
        clock.own[kind] += cycles;
        clock.time += cycles;
        clock.sincePause++;
        inTurn = clock.time < turnEnd;
        return !inTurn;
    }

    /** A core that pauses again and again is waiting for another. */
    void paused(unsigned core, size_t kind);
    void halted(unsigned core);

    /** Has the next core that runs take its time from this very moment. */
    void
    endTurn()
    {
        inTurn = false;
    }

    /** The furthest that any core has got. Sleeps of all are left out. */
    double now() const;

    /** A part of the region of interest (ROI) starts or ends. */
    void start();
    void stop();

    /**
     * JSON with three tables of the ROI's cycles, by core and kind: those of
     * all the work, those on the critical path, and those spent spinning.
     */
    std::string report() const;

    void
    archive(Archive &archive)
    {
        archive(clocks, latest, inTurn, turnEnd, worked, path, spun);
    }

  private:
    /** How far a core may get ahead of the others, in cycles. */
    static constexpr double quantum = 1000;
    /** So many pauses, each within so many blocks of the last, are a spin. */
    static constexpr unsigned spinPauses = 16;
    static constexpr uint64_t spinBlocks = 16;

    using Cycles = std::array<double, unmeasured + 1>;
    /** By core. */
    using Table = std::vector<Cycles>;

    struct Clock
    {
        double time = 0;
        Cycles own{};
        Cycles spun{};
        /** The path is this, plus the core's `own`. */
        Table waited;
        bool halted = true;
        unsigned pauses = 0;
        uint64_t sincePause = 0;

        void
        archive(Archive &archive)
        {
            archive(time, own, spun, waited, halted, pauses, sincePause);
        }
    };

    void startTurn(unsigned core);
    Table pathOf(unsigned core) const;
    /** Moves a core up to another's time. Returns how far that was. */
    double follow(unsigned core, unsigned other);
    unsigned furthest() const;

    std::array<double, 4> usual{};
    /** By the piece, for instructions and then for strings. */
    std::array<std::unordered_map<uint64_t, double>, 2> ofPieces;
    std::vector<Clock> clocks;
    /** The core that ran last. */
    unsigned latest = 0;
    bool inTurn = false;
    double turnEnd = 0;
    Table worked, path, spun;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_PACER_HH
