// Counts Counters::SleepCycles: the time for which every core is halted.

#ifndef PCCSIM_MODEL_SIM_SLEEP_TIMER_HH
#define PCCSIM_MODEL_SIM_SLEEP_TIMER_HH

#include <vector>

#include "model/mmu/core.hh"

namespace pccsim
{

class SleepTimer
{
  public:
    explicit SleepTimer(const std::vector<Core *> &cores) : cores(cores) {}

    /**
     * It does no harm to give a core's state again.
     * @param now Gives the time. It is called only as a sleep starts or ends.
     */
    template <class Clock>
    void
    setHalted(unsigned core, bool is_halted, Clock now)
    {
        const bool slept = allHalted();
        halted &= ~(uint64_t{1} << core);
        halted |= uint64_t{is_halted} << core;
        if (allHalted() && !slept) {
            since = now();
        } else if (slept && !allHalted()) {
            cores[core]->counters[Counters::SleepCycles] +=
                std::max<int64_t>(static_cast<int64_t>(now() - since), 0);
        }
    }

    void
    archive(Archive &archive)
    {
        archive(halted, since);
    }

  private:
    bool
    allHalted() const
    {
        return halted + 1 == uint64_t{1} << cores.size();
    }

    const std::vector<Core *> &cores;
    uint64_t halted = 0; // a bit for each core
    uint64_t since = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_SLEEP_TIMER_HH
