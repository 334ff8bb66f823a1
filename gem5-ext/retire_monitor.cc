#include "gem5-ext/retire_monitor.hh"

#include "arch/x86/insts/static_inst.hh"
#include "arch/x86/regs/int.hh"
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

namespace
{

/** Every macro-op of x86 keeps the encoding that it came from. */
bool
isRepeatedString(const StaticInst *inst)
{
    return inst && inst->isMacroop() &&
           PccDecoder::isRepeatedString(
               static_cast<const X86ISA::X86StaticInst *>(inst)->machInst);
}

/** gem5 takes it for a load. QEMU and real counters do not. */
bool
isPrefetch(const StaticInst *inst)
{
    if (!inst || !inst->isMacroop())
        return false;
    const auto &opcode =
        static_cast<const X86ISA::X86StaticInst *>(inst)->machInst.opcode;
    return opcode.type == X86ISA::TwoByteOpcode &&
           (opcode.op == 0x18 || opcode.op == 0x0d);
}

} // namespace

template <class Arg, class Action>
void
PccRetireMonitor::listen(const char *probe, Action action)
{
    listeners.push_back(
        listenToProbe<Arg>(cpu.getProbeManager(), probe, action));
}

PccRetireMonitor::PccRetireMonitor(ThreadContext &tc, PccMMU &mmu)
    : cpu(*tc.getCpuPtr()), mmu(mmu), walker(mmu.walker)
{
    fatal_if(cpu.numThreads != 1, "%s: PccMMU does not model SMT", cpu.name());
    listen<uint64_t>("RetiredInstsPC", [this, &mmu](Addr pc) {
        mmu.lastRetired = pc;
        retiredInstruction(pc);
    });
    listen<uint64_t>("RetiredStores", [this](uint64_t) { retiredAccess(); });
    listen<bool>("Sleeping", [this](bool asleep) {
        updateCounters();
        if (std::exchange(sleeping, asleep) == asleep)
            return;
        timeSleep();
        pccsim::Wakeups &wakeups = walker.platform.model.wakeups;
        asleep ? wakeups.halted(walker.number) : wakeups.woke(walker.number);
    });
    auto *decoder = dynamic_cast<PccDecoder *>(tc.getDecoderPtr());
    if (auto *o3 = dynamic_cast<o3::CPU *>(&cpu)) {
        if (decoder)
            mmu.codeWatch = &decoder->watchCode(*o3);
        mmu.speculates = true;
        listen<o3::DynInstPtr>(
            "Commit", [this, &mmu](const o3::DynInstPtr &inst) {
                if (inst->isLoad() && !isPrefetch(inst->macroop.get()))
                    retiredAccess();
                mmu.committed(*inst->staticInst, inst->seqNum);
                setInString(!inst->isLastMicroop() &&
                            isRepeatedString(inst->macroop.get()));
            });
    } else {
        inOrderDecoder = decoder;
        listen<uint64_t>("RetiredLoads", [this](uint64_t) {
            if (!inOrderDecoder || !isPrefetch(inOrderDecoder->latest))
                retiredAccess();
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
    for (size_t kind = 0; kind < profiled.size(); kind++)
        profiled[kind] = cyclesOf(kind);

    // In a switch, this is still the outgoing CPU's context.
    ThreadContext *running =
        cpu.system->threads[static_cast<ContextID>(walker.number)];
    userMode = running->getIsaPtr()->inUserMode();
    inString = false;
    sleeping = running->status() != ThreadContext::Active;
    timeSleep();
    walker.setPaging(PccMMU::pagingOf(running));
}

void
PccRetireMonitor::timeSleep()
{
    walker.platform.model.sleepTimer.setHalted(
        walker.number, sleeping, [this] { return walker.curCycle(); });
}

void
PccRetireMonitor::setUserMode(bool user)
{
    if (user != userMode)
        updateCounters();
    userMode = user;
}

void
PccRetireMonitor::setInString(bool now)
{
    if (now != inString)
        updateCounters();
    inString = now;
}

void
PccRetireMonitor::count(Counters::Id group, Account account)
{
    const Counters::Id work = Counters::idOf(group, account);
    walker.core.counters[work]++;
    if (walker.number < walker.platform.model.roi.countedCores())
        walker.platform.didWork(work);
}

uint64_t
PccRetireMonitor::cyclesOf(size_t kind) const
{
    const size_t accounts = profiled.size() / 2;
    const auto account = static_cast<Account>(kind % accounts);
    Counters &counters = walker.core.counters;
    const uint64_t strings = counters.of(Counters::StringCycles, account);
    return kind >= accounts
               ? strings
               : counters.of(Counters::UserCycles, account) - strings;
}

/** A unit of work gets the cycles since the last one of its kind. */
void
PccRetireMonitor::chargeCode(bool user, bool string, Addr pc)
{
    if (!walker.platform.profilesCode)
        return;
    updateCounters();
    pccsim::Platform &model = walker.platform.model;
    auto owner = model.code.ownerOf(walker.number, walker.core, user);
    if (string)
        owner = owner.inString();
    const uint64_t now = cyclesOf(owner.kind);
    const uint64_t cycles = now - std::exchange(profiled[owner.kind], now);
    if (model.roi.measuring() && walker.number < model.roi.countedCores())
        model.code.add(owner, mmu.codeAt(pc), pccsim::VirtAddr{pc}, 1, cycles);
}

void
PccRetireMonitor::updateCounters()
{
    pccsim::Core &core = walker.core;
    const Account account = userMode ? Account::User : core.kernelAccount;
    const Cycles cycle = walker.curCycle();
    const Counter ops = cpu.totalOps();
    const uint64_t passed = cycle - std::exchange(chargedCycle, cycle);
    core.counters.of(Counters::UserCycles,
                     sleeping ? Account::Idle : account) += passed;
    if (inString && !sleeping)
        core.counters.of(Counters::StringCycles, account) += passed;
    core.counters.of(Counters::UserOps, account) +=
        ops - std::exchange(chargedOps, ops);
}

/**
 * O3 has yet to commit the instruction's last micro-op. In a branch or a
 * system call, that changes none of these registers.
 */
void
PccRetireMonitor::showToProfile(pccsim::SourceProfile &profile, Addr pc)
{
    using namespace X86ISA::int_reg;
    const ThreadContext &tc = *cpu.getContext(0);
    const pccsim::Registers now{tc.getReg(Rax), tc.getReg(Rdi), tc.getReg(Rsi),
                                tc.getReg(Rdx), tc.getReg(R10), tc.getReg(R8),
                                tc.getReg(Rsp), tc.getReg(Rbp)};
    const pccsim::Registers before = std::exchange(registers, now);
    if (isUser(pccsim::VirtAddr{pc}))
        profile.processOf(walker.core.paging.root).retired(pc, before, now);
}

void
PccRetireMonitor::retiredInstruction(Addr pc)
{
    if (auto &profile = walker.platform.model.sources)
        showToProfile(*profile, pc);
    setInString(false);
    const bool user = isUser(pccsim::VirtAddr{pc});
    chargeCode(user, false, pc);
    if (!user)
        return count(Counters::Instructions, walker.core.kernelAccount);
    count(Counters::Instructions, Account::User);
    walker.core.sampler.retired();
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
    if (inOrderDecoder)
        setInString(isRepeatedString(inOrderDecoder->latest));
    if (inString) {
        count(Counters::StringAccesses,
              userMode ? Account::User : walker.core.kernelAccount);
        chargeCode(userMode, true, cpu.getContext(0)->pcState().instAddr());
    }
    if (userMode) {
        walker.core.counters[Counters::Accesses]++;
        walker.dumpUnit.retiredUserAccess();
    } else {
        walker.core.counters[Counters::KernelAccesses]++;
    }
}

} // namespace gem5
