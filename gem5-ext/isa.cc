#include "gem5-ext/isa.hh"

#include "arch/x86/regs/misc.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/mmu.hh"
#include "gem5-ext/retire_monitor.hh"
#include "gem5-ext/x86/mxcsr.hh"
#include "gem5-ext/x86/vector_registers.hh"

namespace gem5
{

using namespace X86ISA;

PccISA::PccISA(const PccISAParams &p)
    : ISA(p), level(p.level), cpuidTable(p.cpuid_table)
{
    // Without them, gem5's own ISA can take over a checkpoint.
    if (level >= 3)
        _regClasses[FloatRegClass] = &pcc_x86::floatsWithUpperHalves;
}

PccISA::~PccISA() = default;

PccMMU &
PccISA::mmu() const
{
    auto *found = dynamic_cast<PccMMU *>(tc->getMMUPtr());
    fatal_if(!found, "%s needs its CPU's mmu to be a PccMMU", name());
    return *found;
}

void
PccISA::setMiscReg(RegIndex idx, RegVal val)
{
    if (idx == misc_reg::Mxcsr)
        val = pcc_x86::mxcsr::afterWrite(readMiscRegNoEffect(idx), val);
    if (idx == misc_reg::CsAttr) {
        ISA::setMiscReg(idx, val);
        if (monitor)
            monitor->setUserMode(inUserMode());
        return;
    }
    if (idx != misc_reg::Cr0 && idx != misc_reg::Cr3 && idx != misc_reg::Cr4 &&
        idx != misc_reg::Efer)
        return ISA::setMiscReg(idx, val);

    const RegVal toggled = readMiscRegNoEffect(idx) ^ val;
    ISA::setMiscReg(idx, val);
    const CR0 cr0 = idx == misc_reg::Cr0 ? toggled : 0;
    const CR4 cr4 = idx == misc_reg::Cr4 ? toggled : 0;
    mmu().controlChanged(tc, idx == misc_reg::Cr3 && !(val & PCC_CR3_KEEP),
                         cr0.pg || cr4.pae || cr4.pse || cr4.pge);
}

void
PccISA::copyRegsFrom(ThreadContext *src)
{
    ISA::copyRegsFrom(src);
    for (const RegId &reg : *_regClasses[FloatRegClass])
        tc->setReg(reg, src->getReg(reg));
}

void
PccISA::activate()
{
    if (!monitor)
        monitor = std::make_unique<PccRetireMonitor>(*tc, mmu());
    monitor->takeOver();
}

void
PccISA::startup()
{
    ISA::startup();
    started = true;
    if (tc && !tc->getCpuPtr()->switchedOut())
        activate();
}

/** After start-up, gem5 calls this as it switches to our CPU. */
void
PccISA::setThreadContext(ThreadContext *_tc)
{
    ISA::setThreadContext(_tc);
    if (started)
        activate();
}

} // namespace gem5
