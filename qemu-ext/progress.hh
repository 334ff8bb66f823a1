// Writes the file `progress`, which scripts/pccsim/engines/watch.py follows.

#ifndef PCCSIM_QEMU_EXT_PROGRESS_HH
#define PCCSIM_QEMU_EXT_PROGRESS_HH

#include <atomic>
#include <chrono>
#include <fstream>

#include "model/base/archive.hh"

namespace pccsim
{

class Progress
{
  public:
    enum Stage : uint8_t { Boot, Load, Region, Finish };

    /** The instructions of all cores. */
    struct Counts
    {
        uint64_t user = 0;
        uint64_t kernel = 0;
    };

    void
    enter(Stage next, Counts counts)
    {
        stage = next;
        atEntry = counts;
        entered = now();
        write(atEntry, entered);
    }

    /** Any thread may call it. */
    void
    report(Counts counts) const
    {
        write(counts, now());
    }

    /** A run that goes on from a checkpoint first says how its stage began. */
    void
    archive(Archive &archive)
    {
        Stage current = stage;
        double spent = now() - entered;
        archive(current, atEntry.user, atEntry.kernel, spent);
        if (archive.direction == Archive::Save)
            return;
        stage = current;
        entered = now() - spent;
        if (stage >= Region)
            write(atEntry, entered);
    }

  private:
    static double
    now()
    {
        const auto time = std::chrono::steady_clock::now().time_since_epoch();
        return std::chrono::duration<double>(time).count();
    }

    void
    write(Counts counts, double time) const
    {
        constexpr std::array names = {"boot", "load", "region", "finish"};
        std::ofstream("progress", std::ios::app)
            << std::string(names.at(stage)) + " " +
                   std::to_string(counts.user) + " " +
                   std::to_string(counts.kernel) + " " + std::to_string(time) +
                   "\n";
    }

    std::atomic<Stage> stage = Boot;
    Counts atEntry;
    double entered = now();
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_PROGRESS_HH
