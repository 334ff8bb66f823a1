// The shifts and rotations that gem5 gets wrong.
//
// It changes the flags when the count is zero, which any count in CL may be.
// It also goes wrong on AH, CH, DH and BH, and on SAR by more than the width.

#include "gem5-ext/x86/forms.hh"
#include "gem5-ext/x86/host_code.hh"
#include "gem5-ext/x86/integer_operand.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

/** The same operation by CL, on RAX and with any new bits from RDX. */
const void *
hostShift(const ExtMachInst &inst, int bytes, bool two_operands)
{
    Bytes code;
    if (bytes == 2 || bytes == 8)
        code.push_back(bytes == 2 ? 0x66 : 0x48);
    if (two_operands) {
        code.push_back(0x0f);
        code.push_back(inst.opcode.op | 1);
        code.push_back(0xd0);
    } else {
        code.push_back(bytes == 1 ? 0xd2 : 0xd3);
        code.push_back(0xc0 | inst.modRM.reg << 3);
    }
    return hostCode(code);
}

/** With no `count`, it is in CL. */
StaticInstPtr
build(const ExtMachInst &inst, int bytes, bool two_operands,
      std::optional<uint8_t> count)
{
    Microcode code("shift", inst);
    const auto target = IntegerOperand::fetch(code, inst, bytes, true);
    const Registers reads = {target.reg, count ? noRegister : int_reg::Rcx,
                             two_operands ? intRegClass[regField(inst)]
                                          : noRegister,
                             cc_reg::Zaps, cc_reg::Cfof};
    const auto action = [=, host = hostShift(inst, bytes, two_operands)](
                            ExecContext &, const RegVal *in, RegVal *out) {
        RegVal value = target.read(in[0]), flags = joinFlags(in + 3);
        asm(PCC_CALL_HOST_CODE
            : [flags] "+r"(flags), "+a"(value)
            : [code] "r"(host), "c"(count.value_or(in[1])), "d"(in[2])
            : "cc");
        out[0] = target.write(in[0], value);
        splitFlags(flags, out + 1);
        return NoFault;
    };
    if (hasMemoryOperand(inst)) {
        code.compute(IntAluOp, reads, {temporary(1)}, action);
        code.store(temporary(1), 0, bytes);
    }
    code.compute(IntAluOp, reads,
                 {hasMemoryOperand(inst) ? noRegister : target.reg,
                  cc_reg::Zaps, cc_reg::Cfof},
                 action);
    return code.finish();
}

} // namespace

StaticInstPtr
decodeShift(const ExtMachInst &inst)
{
    const uint8_t opcode = inst.opcode.op, pair = opcode & ~1;
    // SHLD and SHRD have an opcode for an immediate, and the next for CL.
    const bool twoOperands =
        inst.opcode.type == TwoByteOpcode && (pair == 0xa4 || pair == 0xac);
    if (!twoOperands && (inst.opcode.type != OneByteOpcode ||
                         (pair != 0xc0 && pair != 0xd0 && pair != 0xd2)))
        return nullptr;

    const int bytes = twoOperands ? inst.opSize : operandBytes(inst);
    if (twoOperands ? opcode != pair : pair == 0xd2)
        return build(inst, bytes, twoOperands, std::nullopt);
    const int count =
        pair == 0xd0 ? 1 : inst.immediate & (bytes == 8 ? 63 : 31);
    const bool highByte =
        !hasMemoryOperand(inst) &&
        IntegerOperand::inRegister(inst, rmField(inst), bytes).shift;
    if (count == 0 || count >= 8 * bytes || highByte)
        return build(inst, bytes, twoOperands, count);
    return nullptr;
}

} // namespace gem5::pcc_x86
