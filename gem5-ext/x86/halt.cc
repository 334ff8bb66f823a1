// HLT, which must not sleep through an interrupt.
//
// Linux idles with STI and then HLT. Real hardware takes no interrupt between
// the two, and does not halt while one is pending. gem5 does both, so a core
// can miss the interrupt that was to wake it and sleep until its next timer.

#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/mmu.hh"
#include "gem5-ext/x86/forms.hh"
#include "mem/translating_port_proxy.hh"
#include "sim/system.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

/** Whether a handler ran between an STI and the HLT at `pc`. */
bool
interruptedAfterSti(ThreadContext *tc, Addr pc)
{
    constexpr uint8_t sti = 0xfb;
    const auto *mmu = dynamic_cast<PccMMU *>(tc->getMMUPtr());
    uint8_t before = 0;
    return mmu && mmu->lastRetired != pc - 1 &&
           TranslatingPortProxy(tc).tryReadBlob(pc - 1, &before, 1) &&
           before == sti;
}

Fault
halt(ExecContext &xc, const RegVal *, RegVal *)
{
    ThreadContext *tc = xc.tcBase();
    BaseCPU &cpu = *tc->getCpuPtr();
    // O3 has stopped fetching already, and only a wake-up starts it again.
    if (cpu.checkInterrupts(0) ||
        interruptedAfterSti(tc, xc.pcState().instAddr())) {
        const auto wake = [system = cpu.system, context = tc->contextId()] {
            system->threads[context]->getCpuPtr()->wakeup(0);
        };
        cpu.schedule(new EventFunctionWrapper(wake, "wake from hlt", true),
                     cpu.nextCycle());
    }
    tc->suspend();
    return NoFault;
}

} // namespace

StaticInstPtr
decodeHalt(const ExtMachInst &inst)
{
    if (inst.opcode.type != OneByteOpcode || inst.opcode.op != 0xf4 ||
        inst.mode.cpl != 0)
        return nullptr;
    Microcode code("hlt", inst);
    code.compute(No_OpClass, {}, {}, halt,
                 {StaticInst::IsNonSpeculative, StaticInst::IsQuiesce});
    return code.finish();
}

} // namespace gem5::pcc_x86
