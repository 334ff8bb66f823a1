// Makes self-modifying code work on the O3 CPU.
//
// x86 promises that a store changes the very next instruction. gem5's O3 CPU
// fetches far ahead of its stores, and never looks back. Like real hardware,
// we compare the physical lines of stores and fetches that are in flight, and
// on a match empty the pipeline:
//
// - A fetch from a line with a store on its way waits for that store.
// - A store to a line that later instructions came from starts again, and
//   this time nothing after it is decoded until it has reached the cache.
//
// Another core's stores are not watched, as x86 does not require that.

#ifndef __PCCSIM_GEM5_EXT_X86_CODE_WATCH_HH__
#define __PCCSIM_GEM5_EXT_X86_CODE_WATCH_HH__

#include <memory>
#include <optional>
#include <unordered_map>

#include "arch/generic/mmu.hh"
#include "base/types.hh"
#include "cpu/inst_seq.hh"
#include "cpu/static_inst.hh"
#include "gem5-ext/versions.hh"
#include "mem/request.hh"

namespace gem5
{

namespace o3
{
class CPU;
} // namespace o3

namespace pcc_x86
{

class CodeWatch
{
  public:
    explicit CodeWatch(o3::CPU &cpu);

    /** The MMU has translated `req`, and must raise any fault returned. */
    Fault translated(const Request &req, BaseMMU::Mode mode);

    /** O3 retired a store. */
    void retiredStore(InstSeqNum number);

    /** Gives the instruction to run in place of the one at `pc`, if any. */
    StaticInstPtr
    barrierAt(Addr pc) const
    {
        return runningAlone && pc != *runningAlone ? barrier : nullptr;
    }

  private:
    using Lines = std::unordered_map<Addr, InstSeqNum>;

    Addr lineOf(const Request &req) const;
    Fault fetching(const Request &req);
    Fault storing(const Request &req);
    void fetchSent(const RequestPtr &req);
    void pipelineEmptied();

    o3::CPU &cpu;
    const unsigned storeQueueEntries;
    const PccListener fetchListener;
    /** It waits for all earlier stores, and then has O3 fetch afresh. */
    const Fault refetch;
    const StaticInstPtr barrier;

    /** For each line, the last instruction that may have come from it. */
    Lines fetched;
    std::optional<Addr> bufferedLine;
    /** For each line, the last store to it, unless that has surely landed. */
    Lines stored;
    unsigned storesSinceSweep = 0;
    InstSeqNum lastSweep = 0;
    /** The address of a store that is starting again. */
    std::optional<Addr> runningAlone;
};

} // namespace pcc_x86
} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_X86_CODE_WATCH_HH__
