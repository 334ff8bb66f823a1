// Listens to one CPU's probes. It counts the instructions and accesses that
// retire, charges the cycles to their account, and notices work markers.

#ifndef __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__
#define __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__

#include <vector>

#include "base/statistics.hh"
#include "base/types.hh"
#include "gem5-ext/versions.hh"
#include "model/counters.hh"
#include "model/profile/source_profile.hh"

namespace gem5
{

class BaseCPU;
class PccDecoder;
class PccMMU;
class PccWalker;
class ThreadContext;

class PccRetireMonitor
{
  public:
    PccRetireMonitor(ThreadContext &tc, PccMMU &mmu);

    /** Call this when the CPU is, or is about to be, running the core. */
    void takeOver();

    void setUserMode(bool user);

  private:
    template <class Arg, class Action>
    void listen(const char *probe, Action action);

    void retiredInstruction(Addr pc);
    void showToProfile(pccsim::SourceProfile &profile, Addr pc);
    void retiredAccess();
    void count(pccsim::Counters::Id group, pccsim::Account account);
    uint64_t cyclesOf(size_t kind) const;
    void chargeCode(bool user, bool string, Addr pc);
    void timeSleep();
    void setInString(bool now);
    void noticeMarker(const statistics::Scalar &count, double &seen,
                      uint64_t op);
    void updateCounters();

    BaseCPU &cpu;
    PccMMU &mmu;
    PccWalker &walker;
    std::vector<PccListener> listeners;
    /** Null on an O3 CPU, which decodes ahead of what it retires. */
    const PccDecoder *inOrderDecoder = nullptr;
    bool userMode = false;
    bool inString = false;
    bool sleeping = false;
    Cycles chargedCycle;
    Counter chargedOps = 0;
    /** For each kind of work, the cycles that the CodeProfile has been given.
     */
    std::array<uint64_t, pccsim::Counters::work.size()> profiled{};
    /** After the last instruction, if there is a source profile. */
    pccsim::Registers registers{};
    double seenBegins = 0;
    double seenEnds = 0;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_RETIRE_MONITOR_HH__
