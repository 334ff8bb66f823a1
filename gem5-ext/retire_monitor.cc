#include "gem5-ext/retire_monitor.hh"

#include "cpu/base.hh"
#include "cpu/o3/cpu.hh"
#include "cpu/o3/dyn_inst.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/dump_unit.hh"
#include "gem5-ext/mmu.hh"
#include "gem5-ext/platform.hh"
#include "gem5-ext/x86/decoder.hh"
#include "sim/system.hh"

namespace gem5
{

using pccsim::Account;
using pccsim::Counters;

template <class Arg, class Action>
void
PccRetireMonitor::listen(const char *probe, Action action)
{
    struct Listener : ProbeListenerArgBase<Arg>
    {
        Listener(ProbeManager *manager, const char *probe, Action action)
            : ProbeListenerArgBase<Arg>(manager, probe), action(action)
        {}

        void
        notify(const Arg &value) override
        {
            action(value);
        }

        Action action;
    };
    listeners.push_back(
        std::make_unique<Listener>(cpu.getProbeManager(), probe, action));
}

PccRetireMonitor::PccRetireMonitor(ThreadContext &tc, PccMMU &mmu)
    : cpu(*tc.getCpuPtr()), walker(mmu.walker)
{
    fatal_if(cpu.numThreads != 1, "%s: PccMMU does not model SMT", cpu.name());
    listen<uint64_t>("RetiredInstsPC",
                     [this](Addr pc) { retiredInstruction(pc); });
    listen<uint64_t>("RetiredLoads", [this](uint64_t) { retiredAccess(); });
    listen<uint64_t>("RetiredStores", [this](uint64_t) { retiredAccess(); });
    listen<bool>("Sleeping", [this](bool asleep) {
        updateCounters();
        sleeping = asleep;
    });
    if (auto *o3 = dynamic_cast<o3::CPU *>(&cpu)) {
        if (auto *decoder = dynamic_cast<PccDecoder *>(tc.getDecoderPtr()))
            mmu.codeWatch = &decoder->watchCode(*o3);
        mmu.speculates = true;
        listen<o3::DynInstPtr>("Commit", [&mmu](const o3::DynInstPtr &inst) {
            mmu.committed(*inst->staticInst, inst->seqNum);
        });
    }
}

void
PccRetireMonitor::takeOver()
{
    walker.core.updateCounters();
    walker.core.updateCounters = [this] { updateCounters(); };
    chargedCycle = walker.curCycle();
    chargedOps = cpu.totalOps();

    // In a switch, this is still the outgoing CPU's context.
    ThreadContext *running =
        cpu.system->threads[static_cast<ContextID>(walker.number)];
    userMode = running->getIsaPtr()->inUserMode();
    sleeping = running->status() != ThreadContext::Active;
    walker.core.setPaging(PccMMU::pagingOf(running));
}

void
PccRetireMonitor::setUserMode(bool user)
{
    if (user != userMode)
        updateCounters();
    userMode = user;
}

void
PccRetireMonitor::updateCounters()
{
    pccsim::Core &core = walker.core;
    const Account account = userMode ? Account::User : core.kernelAccount;
    const Cycles cycle = walker.curCycle();
    const Counter ops = cpu.totalOps();
    core.counters.of(Counters::UserCycles,
                     sleeping ? Account::Idle : account) +=
        cycle - std::exchange(chargedCycle, cycle);
    core.counters.of(Counters::UserOps, account) +=
        ops - std::exchange(chargedOps, ops);
}

void
PccRetireMonitor::retiredInstruction(Addr pc)
{
    pccsim::Core &core = walker.core;
    if (!isUser(pccsim::VirtAddr{pc})) {
        core.counters.of(Counters::Instructions, core.kernelAccount)++;
        return;
    }
    core.counters[Counters::Instructions]++;
    walker.platform.retiredUserInstruction(walker.number);
    // gem5 has no probe for a work marker, but does count them for each CPU.
    noticeMarker(cpu.baseStats.numWorkItemsStarted, seenBegins,
                 PCC_M5OP_WORK_BEGIN);
    noticeMarker(cpu.baseStats.numWorkItemsCompleted, seenEnds,
                 PCC_M5OP_WORK_END);
}

void
PccRetireMonitor::noticeMarker(const statistics::Scalar &count, double &seen,
                               uint64_t op)
{
    // A count that fell was reset with the statistics.
    if (count.value() > std::exchange(seen, count.value()))
        walker.platform.model.marker(walker.number, op);
}

void
PccRetireMonitor::retiredAccess()
{
    if (userMode) {
        walker.core.counters[Counters::Accesses]++;
        walker.dumpUnit.retiredUserAccess();
    } else {
        walker.core.counters[Counters::KernelAccesses]++;
    }
}

} // namespace gem5
