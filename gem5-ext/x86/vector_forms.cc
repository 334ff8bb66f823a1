// The table of SSE and AVX instructions, but for those that masked.cc has.
//
// The host runs what this table accepts, so it must accept nothing invalid.

#include "gem5-ext/x86/vector_forms.hh"

namespace gem5::pcc_x86
{

namespace vector_table
{

using F = VectorForm;

constexpr uint8_t pNone = 1, p66 = 2, pF3 = 4, pF2 = 8, packed = pNone | p66;

constexpr uint32_t unary = F::WritesReg | F::ReadsRm,
                   binary = unary | F::ReadsVvvv, fused = binary | F::ReadsReg,
                   compares = F::ReadsReg | F::ReadsRm | F::WritesFlags,
                   extracts = F::ReadsReg | F::WritesRm,
                   loads = unary | F::Copies, stores = extracts | F::Copies,
                   shifts = F::WritesVvvv | F::ReadsRm;

constexpr uint32_t sse = F::Sse, narrow = sse | F::Avx128, wide = F::Avx256,
                   avx = F::Avx128 | wide, any = sse | avx,
                   whole = any | F::ByLength, avxWhole = avx | F::ByLength,
                   scalar = any | F::Scalar;

constexpr uint32_t w0 = F::OnlyW0, w1 = F::OnlyW1, byW = F::ByW,
                   reg = F::OnlyRegister, mem = F::OnlyMemory,
                   mmxToo = F::AlsoMmx, aligned = F::Aligned,
                   unaligned = F::Unaligned, generalRm = F::GeneralRm,
                   generalReg = F::GeneralReg,
                   broadcasts = unary | F::Broadcasts | w0,
                   streams = stores | aligned | mem | F::NonTemporal;

// gem5-ext/python/pcc_system/pipeline.py gives each class its ports and its
// latency.
constexpr OpClass simple = SimdAluOp, shuffle = SimdMiscOp,
                  crossLane = SimdCvtOp, slowInteger = SimdMultOp,
                  add = SimdFloatAddOp, multiply = SimdFloatMultOp,
                  multiplyAdd = SimdFloatMultAccOp, divide = SimdFloatDivOp,
                  root = SimdFloatSqrtOp, single = DivideSingleOp,
                  compare = SimdFloatCmpOp, convert = SimdFloatCvtOp,
                  estimate = SimdFloatAluOp;

// clang-format off
#define ARITHMETIC(opcode, of_singles, of_doubles)                            \
    {pNone, opcode, opcode, binary | whole, 16, of_singles},                  \
    {p66, opcode, opcode, binary | whole, 16, of_doubles},                    \
    {pF3, opcode, opcode, binary | scalar, 4, of_singles},                    \
    {pF2, opcode, opcode, binary | scalar, 8, of_doubles}
#define EXTENSIONS(row)                                                       \
    {p66, (row) + 0, (row) + 0, unary | whole, 8, shuffle},                   \
    {p66, (row) + 1, (row) + 1, unary | whole, 4, shuffle},                   \
    {p66, (row) + 2, (row) + 2, unary | whole, 2, shuffle},                   \
    {p66, (row) + 3, (row) + 3, unary | whole, 8, shuffle},                   \
    {p66, (row) + 4, (row) + 4, unary | whole, 4, shuffle},                   \
    {p66, (row) + 5, (row) + 5, unary | whole, 8, shuffle}
#define FUSED_PAIR(opcode)                                                    \
    {p66, opcode, opcode, fused | avxWhole, 16, multiplyAdd},                 \
    {p66, (opcode) + 1, (opcode) + 1, fused | avx | F::Scalar | byW, 4,       \
     multiplyAdd}
#define FUSED(row)                                                            \
    {p66, (row) + 6, (row) + 7, fused | avxWhole, 16, multiplyAdd},           \
    FUSED_PAIR((row) + 8), FUSED_PAIR((row) + 10), FUSED_PAIR((row) + 12),    \
    FUSED_PAIR((row) + 14)

constexpr VectorForm forms[] = {
    // MOVUPS, MOVAPS, MOVDQU, MOVDQA, LDDQU and the non-temporal moves.
    {packed, 0x10, 0x10, loads | whole | unaligned, 16},
    {packed, 0x11, 0x11, stores | whole | unaligned, 16},
    {packed, 0x28, 0x28, loads | whole | aligned, 16},
    {packed, 0x29, 0x29, stores | whole | aligned, 16},
    {pF3, 0x6f, 0x6f, loads | whole | unaligned, 16},
    {pF3, 0x7f, 0x7f, stores | whole | unaligned, 16},
    {p66, 0x6f, 0x6f, loads | whole | aligned, 16},
    {p66, 0x7f, 0x7f, stores | whole | aligned, 16},
    {pF2, 0xf0, 0xf0, loads | whole | unaligned | mem, 16},
    {p66, 0x382a, 0x382a, loads | whole | aligned | mem, 16},
    {packed, 0x2b, 0x2b, streams | whole, 16},
    {p66, 0xe7, 0xe7, streams | whole, 16},
    // MOVSS and MOVSD, which between registers keep the rest.
    {pF3, 0x10, 0x10, loads | scalar | mem, 4},
    {pF2, 0x10, 0x10, loads | scalar | mem, 8},
    {pF3, 0x11, 0x11, stores | scalar | mem, 4},
    {pF2, 0x11, 0x11, stores | scalar | mem, 8},
    {pF3 | pF2, 0x10, 0x10, binary | scalar | reg, 8, shuffle},
    {pF3 | pF2, 0x11, 0x11, extracts | F::ReadsVvvv | scalar | reg, 8,
     shuffle},
    // MOVQ and MOVD.
    {pF3, 0x7e, 0x7e, loads | narrow, 8},
    {p66, 0xd6, 0xd6, stores | narrow, 8},
    {p66, 0x6e, 0x6e, loads | narrow | mem | byW, 4},
    {p66, 0x7e, 0x7e, stores | narrow | mem | byW, 4},
    {p66, 0x6e, 0x6e, unary | narrow | reg | generalRm, 8, shuffle},
    {p66, 0x7e, 0x7e, extracts | narrow | reg | generalRm, 8, simple},
    // MOVLPS, MOVHPS, MOVHLPS and MOVLHPS.
    {packed, 0x12, 0x12, binary | narrow | mem, 8, shuffle},
    {packed, 0x16, 0x16, binary | narrow | mem, 8, shuffle},
    {packed, 0x13, 0x13, stores | narrow | mem, 8},
    {packed, 0x17, 0x17, extracts | narrow | mem, 8, NoPortOp},
    {pNone, 0x12, 0x12, binary | narrow | reg, 16, shuffle},
    {pNone, 0x16, 0x16, binary | narrow | reg, 8, shuffle},
    // MOVDDUP, MOVSLDUP, MOVSHDUP and the broadcasts.
    {pF2, 0x12, 0x12, unary | F::Broadcasts | narrow, 8, shuffle},
    {pF2, 0x12, 0x12, unary | F::Broadcasts | wide, 32, shuffle},
    {pF3, 0x12, 0x12, unary | F::Broadcasts | whole, 16, shuffle},
    {pF3, 0x16, 0x16, unary | F::Broadcasts | whole, 16, shuffle},
    {p66, 0x3818, 0x3818, broadcasts | avx, 4, crossLane},
    {p66, 0x3819, 0x3819, broadcasts | wide, 8, crossLane},
    {p66, 0x381a, 0x381a, broadcasts | wide | mem, 16, crossLane},
    {p66, 0x3858, 0x3858, broadcasts | avx, 4, crossLane},
    {p66, 0x3859, 0x3859, broadcasts | avx, 8, crossLane},
    {p66, 0x385a, 0x385a, broadcasts | wide | mem, 16, crossLane},
    {p66, 0x3878, 0x3878, unary | avx | w0, 1, crossLane},
    {p66, 0x3879, 0x3879, unary | avx | w0, 2, crossLane},

    // ADD, MUL, SUB, MIN, DIV, MAX and CMP.
    ARITHMETIC(0x58, add, add),
    ARITHMETIC(0x59, multiply, multiply),
    ARITHMETIC(0x5c, add, add),
    ARITHMETIC(0x5d, compare, compare),
    ARITHMETIC(0x5e, single, divide),
    ARITHMETIC(0x5f, compare, compare),
    ARITHMETIC(0xc2, compare, compare),
    // SQRT, RSQRT and RCP.
    {pNone, 0x51, 0x51, unary | whole, 16, single},
    {p66, 0x51, 0x51, unary | whole, 16, root},
    {pF3, 0x51, 0x51, binary | scalar, 4, single},
    {pF2, 0x51, 0x51, binary | scalar, 8, root},
    {pNone, 0x52, 0x53, unary | whole, 16, estimate},
    {pF3, 0x52, 0x53, binary | scalar, 4, estimate},
    // UCOMIS and COMIS.
    {pNone, 0x2e, 0x2f, compares | scalar, 4, compare},
    {p66, 0x2e, 0x2f, compares | scalar, 8, compare},
    // HADD, HSUB, ADDSUB, DPPS and DPPD.
    {p66 | pF2, 0x7c, 0x7d, binary | whole, 16, add},
    {p66 | pF2, 0xd0, 0xd0, binary | whole, 16, add},
    {p66, 0x3a40, 0x3a40, binary | whole, 16, multiply},
    {p66, 0x3a41, 0x3a41, binary | narrow, 16, multiply},
    // The fused multiplications and additions, in their three orders.
    FUSED(0x3890), FUSED(0x38a0), FUSED(0x38b0),
    // ROUND.
    {p66, 0x3a08, 0x3a09, unary | whole, 16, convert},
    {p66, 0x3a0a, 0x3a0a, binary | scalar, 4, convert},
    {p66, 0x3a0b, 0x3a0b, binary | scalar, 8, convert},

    // Conversions from and to integers in MMX and general registers.
    {pNone, 0x2a, 0x2a, binary | sse | F::Scalar | F::MmxRm, 8, convert},
    {p66, 0x2a, 0x2a, unary | sse | F::MmxRm, 8, convert},
    {pF3 | pF2, 0x2a, 0x2a, binary | scalar | generalRm | byW, 4, convert},
    {pNone, 0x2c, 0x2d, unary | sse | F::MmxReg, 8, convert},
    {p66, 0x2c, 0x2d, unary | sse | F::MmxReg, 16, convert},
    {pF3, 0x2c, 0x2d, unary | scalar | generalReg, 4, convert},
    {pF2, 0x2c, 0x2d, unary | scalar | generalReg, 8, convert},
    // Conversions between singles, doubles, halves and packed integers.
    {pNone, 0x5a, 0x5a, unary | whole, 8, convert},
    {p66, 0x5a, 0x5a, unary | whole, 16, convert},
    {pF3, 0x5a, 0x5a, binary | scalar, 4, convert},
    {pF2, 0x5a, 0x5a, binary | scalar, 8, convert},
    {packed | pF3, 0x5b, 0x5b, unary | whole, 16, convert},
    {p66 | pF2, 0xe6, 0xe6, unary | whole, 16, convert},
    {pF3, 0xe6, 0xe6, unary | whole, 8, convert},
    {p66, 0x3813, 0x3813, unary | avxWhole | w0, 8, convert},
    {p66, 0x3a1d, 0x3a1d, extracts | avxWhole | w0, 8, convert},

    // Logic, and the additions, comparisons and averages of integers.
    {packed, 0x54, 0x57, binary | whole, 16, simple},
    {p66, 0x64, 0x66, binary | whole, 16, simple},
    {p66, 0x74, 0x76, binary | whole, 16, simple},
    {p66, 0xd4, 0xd4, binary | whole, 16, simple},
    {p66, 0xd8, 0xe0, binary | whole, 16, simple},
    {p66, 0xe3, 0xe3, binary | whole, 16, simple},
    {p66, 0xe8, 0xef, binary | whole, 16, simple},
    {p66, 0xf8, 0xfe, binary | whole, 16, simple},
    {p66, 0x3829, 0x3829, binary | whole, 16, simple},
    {p66, 0x3837, 0x383f, binary | whole, 16, simple},
    // PHADD, PHSUB, PSIGN and PABS.
    {p66, 0x3801, 0x3803, binary | whole | mmxToo, 16, crossLane},
    {p66, 0x3805, 0x3807, binary | whole | mmxToo, 16, crossLane},
    {p66, 0x3808, 0x380a, binary | whole | mmxToo, 16, simple},
    {p66, 0x381c, 0x381e, unary | whole | mmxToo, 16, simple},
    // Multiplications of integers, sums of differences and PHMINPOSUW.
    {p66, 0xd5, 0xd5, binary | whole, 16, slowInteger},
    {p66, 0xe4, 0xe5, binary | whole, 16, slowInteger},
    {p66, 0xf4, 0xf6, binary | whole, 16, slowInteger},
    {p66, 0x3804, 0x3804, binary | whole | mmxToo, 16, slowInteger},
    {p66, 0x380b, 0x380b, binary | whole | mmxToo, 16, slowInteger},
    {p66, 0x3828, 0x3828, binary | whole, 16, slowInteger},
    {p66, 0x3840, 0x3840, binary | whole, 16, slowInteger},
    {p66, 0x3841, 0x3841, unary | narrow, 16, slowInteger},
    {p66, 0x3a42, 0x3a42, binary | whole, 16, slowInteger},
    // Shifts by an immediate, by one count, and by a count for each element.
    {p66, 0x71, 0x73, shifts | whole | reg, 16, simple},
    {p66, 0xd1, 0xd3, binary | any, 16, simple},
    {p66, 0xe1, 0xe2, binary | any, 16, simple},
    {p66, 0xf1, 0xf3, binary | any, 16, simple},
    {p66, 0x3845, 0x3845, binary | avxWhole, 16, simple},
    {p66, 0x3846, 0x3846, binary | avxWhole | w0, 16, simple},
    {p66, 0x3847, 0x3847, binary | avxWhole, 16, simple},
    // MOVMSK, PMOVMSKB, VTEST, PTEST and the comparisons of strings.
    {packed, 0x50, 0x50, unary | whole | reg | generalReg, 16, crossLane},
    {p66, 0xd7, 0xd7, unary | whole | reg | generalReg, 16, crossLane},
    {p66, 0x380e, 0x380f, compares | avxWhole | w0, 16, crossLane},
    {p66, 0x3817, 0x3817, compares | whole, 16, crossLane},
    {p66, 0x3a60, 0x3a63, compares | F::Strings | narrow | unaligned, 16,
     slowInteger},
    // AES and PCLMULQDQ.
    {p66, 0x38db, 0x38db, unary | narrow, 16, slowInteger},
    {p66, 0x38dc, 0x38df, binary | narrow, 16, slowInteger},
    {p66, 0x3adf, 0x3adf, unary | narrow, 16, slowInteger},
    {p66, 0x3a44, 0x3a44, binary | narrow, 16, slowInteger},

    // Packing and unpacking. gem5 gets MMX's packing wrong.
    {packed, 0x14, 0x15, binary | whole, 16, shuffle},
    {p66, 0x63, 0x63, binary | whole | mmxToo, 16, shuffle},
    {p66, 0x67, 0x67, binary | whole | mmxToo, 16, shuffle},
    {p66, 0x6b, 0x6b, binary | whole | mmxToo, 16, shuffle},
    {p66, 0x60, 0x62, binary | whole, 16, shuffle},
    {p66, 0x68, 0x6d, binary | whole, 16, shuffle},
    {p66, 0x382b, 0x382b, binary | whole, 16, shuffle},
    // PMOVSX and PMOVZX.
    EXTENSIONS(0x3820), EXTENSIONS(0x3830),
    // PSHUF, SHUF, PSHUFB, PALIGNR and VPERMIL.
    {p66 | pF3 | pF2, 0x70, 0x70, unary | whole, 16, shuffle},
    {packed, 0xc6, 0xc6, binary | whole, 16, shuffle},
    {p66, 0x3800, 0x3800, binary | whole | mmxToo, 16, shuffle},
    {p66, 0x3a0f, 0x3a0f, binary | whole | mmxToo, 16, shuffle},
    {p66, 0x380c, 0x380d, binary | avxWhole | w0, 16, shuffle},
    {p66, 0x3a04, 0x3a05, unary | avxWhole | w0, 16, shuffle},
    // VPERM, VPERM2, VINSERT128 and VEXTRACT128.
    {p66, 0x3816, 0x3816, binary | wide | w0, 32, crossLane},
    {p66, 0x3836, 0x3836, binary | wide | w0, 32, crossLane},
    {p66, 0x3a00, 0x3a01, unary | wide | w1, 32, crossLane},
    {p66, 0x3a06, 0x3a06, binary | wide | w0, 32, crossLane},
    {p66, 0x3a46, 0x3a46, binary | wide | w0, 32, crossLane},
    {p66, 0x3a18, 0x3a18, binary | wide | w0, 16, crossLane},
    {p66, 0x3a38, 0x3a38, binary | wide | w0, 16, crossLane},
    {p66, 0x3a19, 0x3a19, extracts | wide | w0, 16, crossLane},
    {p66, 0x3a39, 0x3a39, extracts | wide | w0, 16, crossLane},
    // Blends by an immediate, and by a register.
    {p66, 0x3a02, 0x3a02, binary | avxWhole | w0, 16, simple},
    {p66, 0x3a0c, 0x3a0e, binary | whole, 16, simple},
    {p66, 0x3810, 0x3810, binary | F::Blends | sse, 16, simple},
    {p66, 0x3814, 0x3815, binary | F::Blends | sse, 16, simple},
    {p66, 0x3a4a, 0x3a4c, binary | F::Blends | avxWhole | w0, 16, simple},
    // PINSR, INSERTPS, PEXTR and EXTRACTPS.
    {p66, 0x3a20, 0x3a20, binary | narrow | generalRm, 1, shuffle},
    {p66, 0xc4, 0xc4, binary | narrow | generalRm, 2, shuffle},
    {p66, 0x3a22, 0x3a22, binary | narrow | generalRm | byW, 4, shuffle},
    {p66, 0x3a21, 0x3a21, binary | narrow | mem, 4, shuffle},
    {p66, 0x3a21, 0x3a21, binary | narrow | reg, 16, shuffle},
    {p66, 0xc5, 0xc5, unary | narrow | reg | generalReg, 16, crossLane},
    {p66, 0x3a14, 0x3a14, extracts | narrow | generalRm, 1, crossLane},
    {p66, 0x3a15, 0x3a15, extracts | narrow | generalRm, 2, crossLane},
    {p66, 0x3a16, 0x3a16, extracts | narrow | generalRm | byW, 4, crossLane},
    {p66, 0x3a17, 0x3a17, extracts | narrow | generalRm, 4, crossLane},
};
// clang-format on

/** ModRM's reg field says which shift by an immediate it is. */
bool
isShift(const ExtMachInst &inst)
{
    return bits(opcodeOf(inst) == 0x73 ? 0b11001100 : 0b01010100,
                inst.modRM.reg);
}

bool
accepts(const VectorForm &form, const ExtMachInst &inst)
{
    const int opcode = opcodeOf(inst), prefix = 1 << prefixNumber(inst);
    if (opcode < form.first || opcode > form.last ||
        form.has(hasMemoryOperand(inst) ? reg : mem) ||
        (form.has(F::WritesVvvv) && !isShift(inst)))
        return false;
    if (!inst.vex.present) {
        return form.has(sse) && (form.prefixes & prefix ||
                                 (prefix == pNone && form.has(mmxToo)));
    }
    return form.prefixes & prefix && form.has(inst.vex.l ? wide : F::Avx128) &&
           !form.has(inst.rex.w ? w0 : w1) &&
           (!inst.vex.v || form.has(F::ReadsVvvv | F::WritesVvvv));
}

VectorForm
asEncoded(VectorForm form, const ExtMachInst &inst)
{
    if ((form.has(F::ByLength) && inst.vex.l) || (form.has(byW) && inst.rex.w))
        form.bytes *= 2;
    if (inst.vex.present)
        return form;

    if (form.has(mmxToo) && !ssePrefix(inst)) {
        form.traits |= F::MmxReg | F::MmxRm;
        form.bytes = 8;
    }
    if (form.bytes == 16 && !form.has(unaligned))
        form.traits |= aligned;
    if (form.has(F::ReadsVvvv))
        form.traits |= form.has(F::WritesReg) ? F::ReadsReg : F::ReadsRm;
    if (form.has(F::WritesVvvv))
        form.traits |= F::WritesRm;
    form.traits &= ~(F::ReadsVvvv | F::WritesVvvv);
    return form;
}

} // namespace vector_table

int
prefixNumber(const ExtMachInst &inst)
{
    return inst.legacy.repne ? 3 : inst.legacy.rep ? 2 : inst.legacy.op != 0;
}

bool
hasImmediate(const ExtMachInst &inst)
{
    const int opcode = opcodeOf(inst);
    return opcode >= 0x3a00 || (opcode >= 0x70 && opcode <= 0x73) ||
           (opcode >= 0xc2 && opcode <= 0xc6);
}

std::optional<VectorForm>
findVectorForm(const ExtMachInst &inst)
{
    for (const VectorForm &form : vector_table::forms) {
        if (vector_table::accepts(form, inst))
            return vector_table::asEncoded(form, inst);
    }
    return std::nullopt;
}

} // namespace gem5::pcc_x86
