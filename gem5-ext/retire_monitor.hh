#ifndef __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__
#define __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__

#include <memory>
#include <vector>

#include "base/statistics.hh"
#include "base/types.hh"
#include "model/counters.hh"
#include "sim/probe/probe.hh"

namespace gem5
{

class BaseCPU;
class PccMMU;
class PccWalker;
class ThreadContext;

/**
 * Listens to one CPU: counts what it retires, charges its cycles to user,
 * kernel, policy or idle time, and spots its work markers.
 */
class PccRetireMonitor
{
  public:
    PccRetireMonitor(ThreadContext &tc, PccMMU &mmu);

    /** Our CPU is, or is about to be, the one that runs the core. */
    void takeOver();

    void setUserMode(bool user);

  private:
    template <class Arg, class Action>
    void listen(const char *probe, Action action);

    void retiredInstruction(Addr pc);
    void retiredAccess();
    void noticeMarker(const statistics::Scalar &count, double &seen,
                      uint64_t op);
    void updateCounters();

    BaseCPU &cpu;
    PccWalker &walker;
    std::vector<std::unique_ptr<ProbeListener>> listeners;
    bool userMode = false;
    bool sleeping = false;
    Cycles chargedCycle;
    Counter chargedOps = 0;
    double seenBegins = 0;
    double seenEnds = 0;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__
