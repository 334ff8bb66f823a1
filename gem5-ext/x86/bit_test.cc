// BT, BTS, BTR and BTC on memory, with a 16-bit or 32-bit bit number.
//
// gem5 finds the bit's byte from all 64 bits of the register. Its other
// micro-ops are right, locked ones too, so only that one is replaced.

#include "gem5-ext/x86/forms.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

StaticInstPtr
decodeBitTest(const ExtMachInst &inst, const StaticInst &theirs)
{
    if (inst.opcode.type != TwoByteOpcode ||
        (inst.opcode.op & ~0x18) != 0xa3 || !hasMemoryOperand(inst) ||
        inst.opSize == 8 || !theirs.isMacroop())
        return nullptr;
    // It comes first, or after the one that reads RIP.
    const MicroPC wrong = isRipRelative(inst) ? 1 : 0;
    const int width = 8 * inst.opSize;
    Microcode code("bt", inst);
    for (MicroPC at = 0;; at++) {
        const StaticInstPtr microop = theirs.fetchMicroop(at);
        if (at == wrong && microop->getName() == "srai") {
            code.compute(
                IntAluOp, {intRegClass[regField(inst)]},
                {microop->destRegIdx(0)},
                [width](ExecContext &, const RegVal *in, RegVal *out) {
                    out[0] = static_cast<int64_t>(
                                 sext(in[0] & mask(width), width)) >>
                             3;
                    return NoFault;
                });
        } else {
            code.borrow(microop);
        }
        if (microop->isLastMicroop())
            return code.finish();
    }
}

} // namespace gem5::pcc_x86
