// The base classes of our micro-ops, and what they tell the O3 pipeline.

#ifndef __PCCSIM_GEM5_EXT_X86_MICROOP_HH__
#define __PCCSIM_GEM5_EXT_X86_MICROOP_HH__

#include <optional>
#include <vector>

#include "arch/x86/insts/microop.hh"
#include "cpu/exec_context.hh"

namespace gem5::pcc_x86
{

using X86ISA::ExtMachInst;
using Registers = std::vector<RegId>;

/** It stands for an operand that a form lacks, and reads as zero. */
inline constexpr RegId noRegister;

// gem5 has one latency for each class, so these borrow classes that x86 does
// not use. gem5-ext/python/pcc_system/pipeline.py gives them their units.
inline constexpr OpClass Divide64Op = SimdDivOp;
inline constexpr OpClass DivideSingleOp = SimdFloatMiscOp;
/** It stands for work that a real core does within another micro-op. */
inline constexpr OpClass NoPortOp = No_OpClass;

class Microop : public X86ISA::X86MicroopBase
{
  public:
    /** FRSTOR has the most: its 14 words, the x87 registers and the flags. */
    static constexpr size_t maxOperands = 28;

    /** Gives null for a micro-op of gem5's own. */
    static const Microop *
    of(const StaticInst &inst)
    {
        return inst.getEMI() == mark ? static_cast<const Microop *>(&inst)
                                     : nullptr;
    }

    /** Makes an Op, with no more room for registers than it needs. */
    template <class Op, class... Arguments>
    static Op *
    make(const Registers &reads, const Registers &writes,
         Arguments &&...arguments)
    {
        constexpr size_t few = 6;
        if (std::max(reads.size(), writes.size()) <= few)
            return new WithRoom<Op, few>(reads, writes, arguments...);
        return new WithRoom<Op, maxOperands>(reads, writes, arguments...);
    }

    uint64_t
    getEMI() const override
    {
        return mark;
    }

    /** If not, it is fused with the micro-op before it. */
    bool takesSlot = false;
    /** A conditional jump that comes next shares its slot. */
    bool fusesWithJump = false;

  protected:
    Microop(const ExtMachInst &inst, const char *name, const char *kind,
            OpClass op_class)
        : X86MicroopBase(inst, kind, name, 1ULL << IsMicroop, op_class)
    {}

    /** Reads the first `count` of the registers that it was made with. */
    void
    readSources(ExecContext &xc, RegVal *values,
                size_t count = maxOperands) const
    {
        for (int i = 0; i < _numSrcRegs && sourceSlots[i] < count; i++)
            values[sourceSlots[i]] = xc.getRegOperand(this, i);
    }

    void
    writeDestinations(ExecContext &xc, const RegVal *values) const
    {
        for (int i = 0; i < _numDestRegs; i++)
            xc.setRegOperand(this, i, values[destinationSlots[i]]);
    }

    /** Where each register stood in its list, which may have had gaps. */
    uint8_t sourceSlots[maxOperands] = {};
    uint8_t destinationSlots[maxOperands] = {};

  private:
    /** gem5's x86 has no use for getEMI(), and a dynamic_cast is slow. */
    static constexpr uint64_t mark = 0x504343;

    template <class Op, size_t room>
    class WithRoom final : public Op
    {
      public:
        template <class... Arguments>
        WithRoom(const Registers &reads, const Registers &writes,
                 const Arguments &...arguments)
            : Op(arguments...)
        {
            this->setRegIdxArrays(
                reinterpret_cast<RegIdArrayPtr>(&WithRoom::sources),
                reinterpret_cast<RegIdArrayPtr>(&WithRoom::destinations));
            this->declare(reads, writes);
        }

      private:
        RegId sources[room];
        RegId destinations[room];
    };

    void declare(const Registers &reads, const Registers &writes);
};

/** A load or a store. */
class Access : public Microop
{
  public:
    enum class Order : uint8_t {
        /** It becomes visible after every earlier store. */
        Strict,
        /** It may pass the other stores of its own string instruction. */
        StringFill,
        StringCopy,
        /** It may pass other non-temporal stores. */
        NonTemporal,
    };

    struct Span
    {
        Addr address;
        unsigned bytes;
        /** A bit for each of those bytes that a store leaves as it is. */
        uint32_t holes = 0;
    };

    /** Gives null for any other micro-op, and for gem5's own accesses. */
    static const Access *
    of(const StaticInst &inst)
    {
        return inst.isMemRef() ? static_cast<const Access *>(Microop::of(inst))
                               : nullptr;
    }

    /** It reads only the sources for which isAddressSource() holds. */
    virtual Span locate(ExecContext &xc) const = 0;

    bool
    isAddressSource(int index) const
    {
        return sourceSlots[index] < addressSources;
    }

    Fault execute(ExecContext *xc, trace::InstRecord *) const override;
    Fault initiateAcc(ExecContext *xc, trace::InstRecord *) const override;
    Fault completeAcc(Packet *pkt, ExecContext *xc,
                      trace::InstRecord *) const override;

    Order order = Order::Strict;

  protected:
    /** The address comes from the first `address_sources` registers. */
    Access(const ExtMachInst &inst, const char *name, bool stores,
           size_t address_sources, Request::FlagsType request_flags);

    /** `data` has a line's room. A load's is zero beyond what it read. */
    virtual void
    provide(ExecContext &xc, RegVal *data) const
    {}
    virtual void
    receive(ExecContext &xc, RegVal *data) const
    {}

    /** It raises #GP unless it starts `misalignment` past a multiple. */
    unsigned alignment = 1;
    unsigned misalignment = 0;

  private:
    Fault start(ExecContext &xc, bool finish) const;

    const size_t addressSources;
    const Request::FlagsType requestFlags;
};

/** An instruction that consists of these micro-ops, and ends with the last. */
StaticInstPtr macroop(const char *name, const ExtMachInst &inst,
                      const std::vector<StaticInstPtr> &microops);

} // namespace gem5::pcc_x86

#endif // __PCCSIM_GEM5_EXT_X86_MICROOP_HH__
