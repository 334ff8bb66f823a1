#include "gem5-ext/mmu.hh"

#include "arch/x86/faults.hh"
#include "arch/x86/ldstflags.hh"
#include "arch/x86/regs/misc.hh"
#include "arch/x86/regs/segment.hh"
#include "arch/x86/types.hh"
#include "arch/x86/x86_traits.hh"
#include "base/trace.hh"
#include "cpu/static_inst.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/o3/disambiguation.hh"
#include "gem5-ext/platform.hh"
#include "mem/packet_access.hh"

namespace gem5
{

using namespace X86ISA;
using pccsim::Access;
using pccsim::Kind;
using pccsim::VirtAddr;

namespace
{

Fault
squashed()
{
    return std::make_shared<UnimpFault>("Squashed translation");
}

} // namespace

/**
 * Flags page faults, for which gem5 calls demapPage() as it does for INVLPG.
 */
class PccMMU::PageFault : public X86ISA::PageFault
{
  public:
    PageFault(const Access &access, pccsim::Fault fault)
        : X86ISA::PageFault(raw(access.address),
                            fault != pccsim::Fault::NotPresent,
                            access.kind == Kind::Fetch   ? Execute
                            : access.kind == Kind::Store ? Write
                                                         : Read,
                            access.user, fault == pccsim::Fault::Reserved)
    {}

    void
    invoke(ThreadContext *tc, const StaticInstPtr &inst) override
    {
        auto *mmu = safe_cast<PccMMU *>(tc->getMMUPtr());
        mmu->inPageFault = true;
        X86ISA::PageFault::invoke(tc, inst);
        mmu->inPageFault = false;
    }
};

PccMMU::PccMMU(const PccMMUParams &p) : X86ISA::MMU(p), walker(*p.walker)
{
    auto *stub = dynamic_cast<PccTlbStub *>(dtb);
    fatal_if(
        !stub || !dynamic_cast<PccTlbStub *>(itb),
        "%s: itb and dtb must stay PccTlbStubs; the TLBs are the walker's",
        name());
    stub->onDemap = [this](Addr address) { demap(address); };
}

pccsim::Paging
PccMMU::pagingOf(ThreadContext *tc)
{
    const CR0 cr0 = tc->readMiscRegNoEffect(misc_reg::Cr0);
    const CR4 cr4 = tc->readMiscRegNoEffect(misc_reg::Cr4);
    const Efer efer = tc->readMiscRegNoEffect(misc_reg::Efer);
    const RegVal cr3 = tc->readMiscRegNoEffect(misc_reg::Cr3);
    return {pccsim::PhysAddr{cr3 & pccsim::pte::frame}, cr0.wp != 0,
            efer.nxe != 0, cr4.pge != 0,
            static_cast<uint16_t>(cr3 & PCC_CR3_PCID)};
}

void
PccMMU::controlChanged(ThreadContext *tc, bool flush_pcid, bool flush_all)
{
    walker.setPaging(pagingOf(tc));
    if (!flush_all && (!flush_pcid || std::exchange(walker.resuming, false)))
        return;
    walker.flush(flush_all);
    if (speculates)
        flushPending = flush_all;
}

void
PccMMU::demap(Addr address)
{
    if (inPageFault)
        walker.pageFault(VirtAddr{address});
    else if (speculates)
        invlpgAddress = address;
    else
        walker.invlpg(VirtAddr{address});
}

void
PccMMU::applyRetiredInvalidations()
{
    if (std::exchange(invlpgPending, false))
        walker.invlpg(VirtAddr{invlpgAddress});
    if (const auto globals = std::exchange(flushPending, std::nullopt)) {
        walker.flush(*globals);
        // controlChanged() has already counted this flush once.
        walker.core.counters[pccsim::Counters::Flushes]--;
    }
}

void
PccMMU::committed(StaticInst &inst, InstSeqNum number)
{
    walker.retired(number);
    if (codeWatch && inst.isStore())
        codeWatch->retiredStore(number);
    if (inst.isFirstMicroop())
        applyRetiredInvalidations();
    // INVLPG (the micro-op "tia") serialises, so invlpgAddress is its own.
    if (inst.isSerializeAfter() && inst.getName() == "tia")
        invlpgPending = true;
}

void
PccMMU::takeOverFrom(BaseMMU *old_mmu)
{
    auto *old = dynamic_cast<PccMMU *>(old_mmu);
    fatal_if(!old || &old->walker != &walker,
             "%s: all CPU models of a core must share one PccWalker", name());
    old->applyRetiredInvalidations();
    walker.retired(UINT64_MAX);
}

std::optional<Access>
PccMMU::accessFor(const RequestPtr &req, ThreadContext *tc, Mode mode) const
{
    const Request::FlagsType flags = req->getFlags();
    const HandyM5Reg state = tc->readMiscRegNoEffect(misc_reg::M5Reg);
    if ((flags & SegmentFlagMask) == segment_idx::Ms || !state.paging)
        return std::nullopt;
    fatal_if(state.mode != LongMode, "%s supports only 64-bit paging", name());

    Addr address = req->getVaddr();
    const bool wide = (flags >> AddrSizeFlagShift & AddrSizeFlagMask) == 3;
    if (state.submode != SixtyFourBitMode && !wide)
        address &= mask(32);

    // CLFLUSH and CLWB come as writes, but are checked as loads.
    Kind kind = mode == Execute ? Kind::Fetch : Kind::Load;
    if ((mode == Write && !req->isCacheClean()) ||
        (flags & Request::READ_MODIFY_WRITE))
        kind = Kind::Store;
    return Access{VirtAddr{address}, kind,
                  state.cpl == 3 && !(flags & CPL0FlagBit),
                  req->hasPC() ? req->getPC() : 0};
}

Fault
PccMMU::translateUnpaged(const RequestPtr &req, ThreadContext *tc, Mode mode)
{
    const Addr internal = req->getVaddr() >> 3;
    const Addr msr = internal & ~IntAddrPrefixMask;
    if ((req->getFlags() & SegmentFlagMask) != segment_idx::Ms ||
        (internal & IntAddrPrefixMask) != IntAddrPrefixMSR ||
        !pccsim::Platform::owns(msr))
        return getTlb(mode)->translateAtomic(req, tc, mode);

    // gem5's WRMSR does not check the privilege level itself.
    const HandyM5Reg state = tc->readMiscRegNoEffect(misc_reg::M5Reg);
    if (mode != Write || state.cpl != 0)
        return std::make_shared<GeneralProtection>(0);
    req->setPaddr(req->getVaddr());
    req->setLocalAccessor([this, msr](ThreadContext *, PacketPtr pkt) {
        const auto value = pkt->getLE<uint64_t>();
        DPRINTF(PCC, "MSR %#x = %#x\n", msr, value);
        orFatal(name(), [&] {
            walker.platform.model.writeMsr(walker.number, msr, value);
        });
        return Cycles(1);
    });
    return NoFault;
}

/** Answers the requests that must not, or cannot, go to the TLBs. */
std::optional<PccWalker::Outcome>
PccMMU::bypassTlbs(const RequestPtr &req, const Access &access, Mode mode)
{
    if (!isCanonical(access.address))
        return PccWalker::Outcome{pccsim::Fault::Reserved};
    // The line stays locked until the store comes, so it cannot wait or fault.
    if (req->isLockedRMW() && mode == Write) {
        const uint64_t page = raw(access.address) >> PageShift;
        if (locked[page % 2].page == page)
            return PccWalker::Outcome{{}, locked[page % 2].mapping};
    }
    return std::nullopt;
}

Fault
PccMMU::finishRequest(const RequestPtr &req, ThreadContext *tc, Mode mode,
                      const Access &access, const PccWalker::Outcome &outcome)
{
    if (outcome.fault != pccsim::Fault::None) {
        if (!isCanonical(access.address))
            return std::make_shared<GeneralProtection>(0);
        return std::make_shared<PageFault>(access, outcome.fault);
    }
    if (req->isLockedRMW()) {
        const uint64_t page = raw(access.address) >> PageShift;
        locked[page % 2] = {page, outcome.mapping};
    }

    const Addr physical = raw(outcome.mapping.translate(access.address));
    req->setPaddr(physical);
    if (mode == Execute && walker.platform.profilesCode) {
        codePages[raw(access.address) >> PageShift] =
            pccsim::PhysAddr{physical & ~(PageBytes - 1)};
    }
    if (outcome.mapping.uncacheable)
        req->setFlags(Request::UNCACHEABLE | Request::STRICT_ORDER);
    if (Fault race = codeWatch ? codeWatch->translated(*req, mode) : NoFault)
        return race;
    // The APIC page and the m5ops range both lie in the fourth gigabyte.
    if (physical >> 30 != 3)
        return NoFault;
    if (mode == Write && physical == raw(pccsim::Wakeups::interruptCommand))
        walker.platform.model.wakeups.sentInterrupt(walker.number);
    return finalizePhysical(req, tc, mode);
}

Fault
PccMMU::translateAtomic(const RequestPtr &req, ThreadContext *tc, Mode mode)
{
    const auto access = accessFor(req, tc, mode);
    if (!access)
        return translateUnpaged(req, tc, mode);
    const auto early = bypassTlbs(req, *access, mode);
    return finishRequest(req, tc, mode, *access,
                         early ? *early : walker.translateAtomic(*access));
}

/** A load that must wait for a store seems to O3 to be still translating. */
void
PccMMU::answer(Translation &translation, const Fault &fault,
               const RequestPtr &req, ThreadContext *tc, Mode mode)
{
    if (disambiguation && mode == Read && fault == NoFault &&
        disambiguation->holds(req, translation))
        translation.markDelayed();
    else
        translation.finish(fault, req, tc, mode);
}

void
PccMMU::translateTiming(const RequestPtr &req, ThreadContext *tc,
                        Translation *translation, Mode mode)
{
    const auto access = accessFor(req, tc, mode);
    if (!access)
        return translation->finish(translateUnpaged(req, tc, mode), req, tc,
                                   mode);
    if (mode != Execute)
        applyRetiredInvalidations();

    auto outcome = bypassTlbs(req, *access, mode);
    if (!outcome && walker.stallsForAssist()) {
        translation->markDelayed();
        return walker.afterAssist([this, req, tc, translation, mode] {
            if (translation->squashed())
                translation->finish(squashed(), req, tc, mode);
            else
                translateTiming(req, tc, translation, mode);
        });
    }
    if (!outcome && walker.freeTranslation)
        outcome = walker.translateForFree(*access);
    pccsim::Lookup lookup{*access};
    if (const auto *found = outcome ? nullptr : walker.core.lookupL1(lookup))
        outcome = walker.hit(*access, *found);
    if (outcome)
        return answer(*translation,
                      finishRequest(req, tc, mode, *access, *outcome), req, tc,
                      mode);

    translation->markDelayed();
    const auto done = [this, req, tc, translation, mode, access](
                          const std::optional<PccWalker::Outcome> &result) {
        answer(*translation,
               result ? finishRequest(req, tc, mode, *access, *result)
                      : squashed(),
               req, tc, mode);
    };
    walker.enqueue(
        {lookup, translation, done,
         speculates && req->hasInstSeqNum() ? req->getReqInstSeqNum() : 0});
}

Fault
PccMMU::translateFunctional(const RequestPtr &req, ThreadContext *tc, Mode)
{
    const HandyM5Reg state = tc->readMiscRegNoEffect(misc_reg::M5Reg);
    if (!state.paging) {
        req->setPaddr(req->getVaddr());
        return NoFault;
    }
    // A debugger or an m5op may reach whatever is mapped.
    const Access access{VirtAddr{req->getVaddr()}, Kind::Load, false};
    const auto outcome = walker.translateFunctional(access, pagingOf(tc));
    if (outcome.fault != pccsim::Fault::None)
        return std::make_shared<PageFault>(access, outcome.fault);
    req->setPaddr(raw(outcome.mapping.translate(access.address)));
    return NoFault;
}

} // namespace gem5
