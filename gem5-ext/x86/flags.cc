// PUSHF and POPF in user mode.
//
// gem5's POPF lets a program turn interrupts off, and its PUSHF shows two
// flags of the microcode's own in reserved bits. Each begins by reading the
// flags into a temporary, so we add a micro-op that corrects the value there.

#include "gem5-ext/x86/forms.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

Fault
beforePush(ExecContext &, const RegVal *in, RegVal *out)
{
    constexpr RegVal alwaysSet = 2;
    out[0] = (in[0] & ~RegVal{ECFBit | EZFBit | RFBit | VMBit}) | alwaysSet;
    return NoFault;
}

Fault
afterPop(ExecContext &xc, const RegVal *in, RegVal *out)
{
    constexpr RegVal writable =
        CcFlagMask | CfofMask | DFBit | TFBit | NTBit | ACBit | IDBit;
    out[0] =
        (in[0] & writable) | (xc.readMiscReg(misc_reg::Rflags) & ~writable);
    return NoFault;
}

} // namespace

StaticInstPtr
decodePushOrPopFlags(const ExtMachInst &inst, const StaticInst &theirs)
{
    constexpr uint8_t pushf = 0x9c, popf = 0x9d;
    const uint8_t opcode = inst.opcode.op;
    if (inst.opcode.type != OneByteOpcode || inst.mode.cpl != 3 ||
        inst.mode.mode != LongMode || (opcode != pushf && opcode != popf) ||
        !theirs.isMacroop())
        return nullptr;
    Microcode code(opcode == pushf ? "pushf" : "popf", inst);
    for (MicroPC at = 0;; at++) {
        const StaticInstPtr microop = theirs.fetchMicroop(at);
        code.borrow(microop);
        if (at == 0) {
            const Registers value = {microop->destRegIdx(0)};
            code.compute(IntAluOp, value, value,
                         opcode == pushf ? beforePush : afterPop);
        }
        if (microop->isLastMicroop())
            return code.finish();
    }
}

} // namespace gem5::pcc_x86
