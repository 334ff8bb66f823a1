// FXSAVE, FXRSTOR, STMXCSR and LDMXCSR, for the state as we keep it.
//
// Linux switches tasks and delivers signals with the first two, and a hand-off
// carries QEMU's floating-point state to gem5 in the same layout.

#include <cstring>

#include "arch/x86/faults.hh"
#include "gem5-ext/x86/forms.hh"
#include "gem5-ext/x86/mxcsr.hh"
#include "gem5-ext/x86/x87_state.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

// Offsets into FXSAVE's area.
constexpr int pointersAt = 8, mxcsrAt = 24, stackAt = 32, vectorsAt = 160;

/** It waits until the instructions before it have added their flags. */
void
readMxcsr(Microcode &code, RegId to)
{
    code.compute(IntAluOp, {}, {to},
                 [](ExecContext &xc, const RegVal *, RegVal *out) {
                     // FXSAVE stores the valid bits after the register.
                     out[0] = xc.readMiscReg(misc_reg::Mxcsr) |
                              mxcsr::validBits << 32;
                     return NoFault;
                 },
                 {StaticInst::IsNonSpeculative});
}

/** The instructions after it wait, as they need the new rounding mode. */
void
writeMxcsr(Microcode &code, RegId from)
{
    code.compute(IntAluOp, {from}, {},
                 [](ExecContext &xc, const RegVal *in, RegVal *) -> Fault {
                     if (in[0] & ~mxcsr::validBits)
                         return std::make_shared<GeneralProtection>(0);
                     xc.setMiscReg(misc_reg::Mxcsr, in[0]);
                     return NoFault;
                 },
                 {StaticInst::IsSerializing, StaticInst::IsSerializeAfter});
}

/** Temporaries for the eight exponents, then for the area's first word. */
Registers
unpacked()
{
    Registers all;
    for (int i = 0; i < 9; i++)
        all.push_back(temporary(i));
    return all;
}

/** Calls `move` with each register that the area holds, and its offset. */
template <class Move>
void
forEachWord(const ExtMachInst &inst, Move move)
{
    move(temporary(8), 0);
    for (int i = 0; i < 8; i++) {
        move(float_reg::fpr(i), stackAt + 16 * i);
        move(temporary(i), stackAt + 16 * i + 8);
    }
    const int vectors = inst.mode.submode == SixtyFourBitMode ? 16 : 8;
    for (int half = 0; half < 2 * vectors; half++)
        move(float_reg::xmm(half), vectorsAt + 8 * half);
}

StaticInstPtr
fxsave(const ExtMachInst &inst)
{
    Microcode code("fxsave", inst);
    code.requireAlignment();
    readMxcsr(code, temporary(9));
    code.compute(IntAluOp, X87State::registers(), unpacked(),
                 [](ExecContext &, const RegVal *in, RegVal *out) {
                     X87State state;
                     std::memcpy(&state, in, sizeof(state));
                     std::copy_n(state.signsAndExponents, 8, out);
                     out[8] = state.control() | RegVal{state.status} << 16 |
                              RegVal{state.tags} << 32;
                     return NoFault;
                 });
    forEachWord(inst, [&](RegId reg, int at) { code.store(reg, at, 8); });
    code.store(noRegister, pointersAt, 8);
    code.store(noRegister, pointersAt + 8, 8);
    code.store(temporary(9), mxcsrAt, 8);
    return code.finish();
}

StaticInstPtr
fxrstor(const ExtMachInst &inst)
{
    Microcode code("fxrstor", inst);
    code.requireAlignment();
    code.load(temporary(9), mxcsrAt, 4);
    forEachWord(inst, [&](RegId reg, int at) { code.load(reg, at, 8); });
    // The significands have been loaded straight into their registers.
    Registers rest = X87State::registers();
    std::fill_n(rest.begin(), 8, noRegister);
    code.compute(IntAluOp, unpacked(), rest,
                 [](ExecContext &, const RegVal *in, RegVal *out) {
                     X87State state = {};
                     std::copy_n(in, 8, state.signsAndExponents);
                     state.setControlAndStatus(in[8], in[8] >> 16);
                     state.tags = bits(in[8], 39, 32);
                     std::memcpy(out, &state, sizeof(state));
                     return NoFault;
                 });
    writeMxcsr(code, temporary(9));
    return code.finish();
}

StaticInstPtr
ldmxcsr(const ExtMachInst &inst)
{
    Microcode code("ldmxcsr", inst);
    code.load(temporary(0), 0, 4);
    writeMxcsr(code, temporary(0));
    return code.finish();
}

StaticInstPtr
stmxcsr(const ExtMachInst &inst)
{
    Microcode code("stmxcsr", inst);
    readMxcsr(code, temporary(0));
    code.store(temporary(0), 0, 4);
    return code.finish();
}

} // namespace

StaticInstPtr
decodeSaveOrRestore(const ExtMachInst &inst)
{
    constexpr std::array forms = {fxsave, fxrstor, ldmxcsr, stmxcsr};
    if (inst.opcode.type != TwoByteOpcode || inst.opcode.op != 0xae ||
        !hasMemoryOperand(inst) || inst.modRM.reg >= forms.size())
        return nullptr;
    return forms[inst.modRM.reg](inst);
}

} // namespace gem5::pcc_x86
