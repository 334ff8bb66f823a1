// Finds the stores and fetches that race on the O3 CPU.

#include "gem5-ext/x86/code_watch.hh"

#include "cpu/o3/cpu.hh"
#include "gem5-ext/x86/microcode.hh"
#include "sim/faults.hh"

namespace gem5::pcc_x86
{

namespace
{

// O3 keeps the line that it fetched last, even across a squash, and has no
// call that drops it. C++ lets an explicit instantiation name a private
// member.
bool &fetchBufferValid(o3::CPU &cpu);

template <auto Stage, auto Valid>
struct FetchBufferAccess
{
    friend bool &
    fetchBufferValid(o3::CPU &cpu)
    {
        return ((cpu.*Stage).*Valid)[0];
    }
};

template struct FetchBufferAccess<&o3::CPU::fetch,
                                  &o3::Fetch::fetchBufferValid>;

/**
 * O3 takes a fault once every earlier store has reached the cache. This one
 * then calls `action`, and goes on from the micro-op that raised it.
 */
class Restart : public ReExec
{
  public:
    explicit Restart(std::function<void(Addr pc)> action)
        : action(std::move(action))
    {}

    void
    invoke(ThreadContext *tc, const StaticInstPtr &) override
    {
        auto pc = tc->pcState().as<X86ISA::PCState>();
        action(pc.pc());
        // The instruction's length may have been rewritten too.
        if (!pc.upc())
            pc.size(0);
        tc->pcState(pc);
    }

  private:
    const std::function<void(Addr pc)> action;
};

} // namespace

CodeWatch::CodeWatch(o3::CPU &cpu)
    : cpu(cpu),
      storeQueueEntries(
          static_cast<const BaseO3CPUParams &>(cpu.params()).SQEntries),
      fetchListener(listenToProbe<RequestPtr>(
          cpu.getProbeManager(), "FetchRequest",
          [this](const RequestPtr &req) { fetchSent(req); })),
      refetch(std::make_shared<Restart>([this](Addr) { pipelineEmptied(); })),
      // O3 stops fetching at an instruction that is marked as a quiesce.
      barrier(faulting("refetch", {}, refetch, {StaticInst::IsQuiesce}))
{}

Addr
CodeWatch::lineOf(const Request &req) const
{
    return req.getPaddr() & ~(cpu.cacheLineSize() - 1);
}

Fault
CodeWatch::translated(const Request &req, BaseMMU::Mode mode)
{
    if (mode == BaseMMU::Execute)
        return fetching(req);
    // The store of a locked operation must not fault, so its load stands in.
    const auto writing = req.isLockedRMW() ? BaseMMU::Read : BaseMMU::Write;
    return mode == writing && req.hasInstSeqNum() ? storing(req) : NoFault;
}

Fault
CodeWatch::fetching(const Request &req)
{
    if (!runningAlone && stored.count(lineOf(req)))
        return refetch;
    fetched[lineOf(req)] = UINT64_MAX;
    return NoFault;
}

void
CodeWatch::fetchSent(const RequestPtr &req)
{
    if (bufferedLine)
        fetched[*bufferedLine] = cpu.globalSeqNum;
    bufferedLine = lineOf(*req);
    fetched[*bufferedLine] = UINT64_MAX;
}

Fault
CodeWatch::storing(const Request &req)
{
    const InstSeqNum number = req.getReqInstSeqNum();
    const auto code = fetched.find(lineOf(req));
    if (!runningAlone && code != fetched.end() && code->second > number) {
        return std::make_shared<Restart>(
            [this](Addr pc) { runningAlone = pc; });
    }
    InstSeqNum &last = stored[lineOf(req)];
    last = std::max(last, number);
    return NoFault;
}

/** A store has landed once a whole queue of later ones has retired. */
void
CodeWatch::retiredStore(InstSeqNum number)
{
    if (++storesSinceSweep <= storeQueueEntries)
        return;
    for (auto line = stored.begin(); line != stored.end();)
        line = line->second <= lastSweep ? stored.erase(line) : ++line;
    storesSinceSweep = 0;
    lastSweep = number;
}

void
CodeWatch::pipelineEmptied()
{
    fetchBufferValid(cpu) = false;
    bufferedLine.reset();
    runningAlone.reset();
    fetched.clear();
    stored.clear();
}

} // namespace gem5::pcc_x86
