// Builds an instruction from three kinds of micro-op: load, store and compute.
//
// A faulting instruction starts again from its first micro-op. So one that
// stores must write no register but a temporary until its last store is done.

#ifndef __PCCSIM_GEM5_EXT_X86_MICROCODE_HH__
#define __PCCSIM_GEM5_EXT_X86_MICROCODE_HH__

#include <functional>
#include <initializer_list>
#include <vector>

#include "arch/x86/regs/ccr.hh"
#include "arch/x86/regs/float.hh"
#include "arch/x86/regs/int.hh"
#include "arch/x86/regs/misc.hh"
#include "arch/x86/types.hh"
#include "cpu/exec_context.hh"
#include "cpu/static_inst.hh"

namespace gem5::pcc_x86
{

using X86ISA::ExtMachInst;
using Registers = std::vector<RegId>;

/** It stands for an operand that a form lacks, and reads as zero. */
inline constexpr RegId noRegister;

/** One of the 15 integer registers that last for a single instruction. */
inline RegId
temporary(int number)
{
    return X86ISA::intRegMicro(1 + number);
}

/** gem5 keeps the arithmetic flags in two registers, at their own bits. */
inline RegVal
joinFlags(const RegVal *pair)
{
    return (pair[0] & X86ISA::CcFlagMask) | (pair[1] & X86ISA::CfofMask);
}

inline void
splitFlags(RegVal flags, RegVal *pair)
{
    pair[0] = flags & X86ISA::CcFlagMask;
    pair[1] = flags & X86ISA::CfofMask;
}

/** The numbers of the registers that a ModRM byte names. */
inline int
regField(const ExtMachInst &inst)
{
    return inst.modRM.reg | inst.rex.r << 3;
}

inline int
rmField(const ExtMachInst &inst)
{
    return inst.modRM.rm | inst.rex.b << 3;
}

inline bool
hasMemoryOperand(const ExtMachInst &inst)
{
    return inst.modRM.mod != 3;
}

inline bool
isRipRelative(const ExtMachInst &inst)
{
    return inst.mode.submode == X86ISA::SixtyFourBitMode &&
           inst.modRM.mod == 0 && inst.modRM.rm == 5;
}

/** The prefix that is part of an SSE instruction's opcode, or zero. */
inline uint8_t
ssePrefix(const ExtMachInst &inst)
{
    return inst.legacy.repne ? 0xf2
           : inst.legacy.rep ? 0xf3
           : inst.legacy.op  ? 0x66
                             : 0;
}

class Microcode
{
  public:
    /** `in` and `out` hold the values of the sources and destinations. */
    using Action =
        std::function<Fault(ExecContext &xc, const RegVal *in, RegVal *out)>;

    /** `name` must last as long as the instruction. */
    Microcode(const char *name, const ExtMachInst &inst)
        : name(name), inst(inst)
    {}

    /** The memory operand raises #GP unless it is aligned to 16 bytes. */
    void
    requireAlignment()
    {
        aligned = true;
    }

    /** These move up to eight bytes, at an offset into the memory operand. */
    void load(RegId to, int offset, int bytes, bool will_store = false);
    void store(RegId from, int offset, int bytes);

    /** This loads from elsewhere than the memory operand. */
    void loadFrom(RegId to, int segment, RegId address, int bytes);

    void compute(OpClass op_class, const Registers &sources,
                 const Registers &destinations, Action action,
                 std::initializer_list<StaticInst::Flags> flags = {});

    /** Adds a micro-op of gem5's own version of the instruction. */
    void
    borrow(const StaticInstPtr &microop)
    {
        microops.push_back(microop);
    }

    StaticInstPtr finish();

  private:
    const char *name;
    ExtMachInst inst;
    bool aligned = false;
    std::vector<StaticInstPtr> microops;
};

/** An instruction that does nothing but raise `fault` as it retires. */
StaticInstPtr faulting(const char *name, const ExtMachInst &inst,
                       const Fault &fault,
                       std::initializer_list<StaticInst::Flags> flags = {});

} // namespace gem5::pcc_x86

#endif // __PCCSIM_GEM5_EXT_X86_MICROCODE_HH__
