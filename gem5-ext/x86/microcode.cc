// Our micro-ops, as gem5's CPU models want to call them.

#include "gem5-ext/x86/microcode.hh"

#include <array>
#include <cstring>

#include "arch/x86/faults.hh"
#include "arch/x86/insts/macroop.hh"
#include "arch/x86/insts/microop.hh"
#include "arch/x86/ldstflags.hh"
#include "arch/x86/regs/segment.hh"
#include "mem/packet.hh"

namespace gem5::pcc_x86
{

using namespace X86ISA;

namespace
{

class Microop : public X86MicroopBase
{
  protected:
    /** FRSTOR has the most: its 14 words, the x87 registers and the flags. */
    static constexpr size_t maxOperands = 28;

    Microop(const ExtMachInst &inst, const char *name, const char *kind,
            OpClass op_class, const Registers &reads, const Registers &writes)
        : X86MicroopBase(inst, kind, name, 1ULL << IsMicroop, op_class)
    {
        setRegIdxArrays(
            reinterpret_cast<RegIdArrayPtr>(&Microop::sources),
            reinterpret_cast<RegIdArrayPtr>(&Microop::destinations));
        assert(reads.size() <= maxOperands && writes.size() <= maxOperands);
        for (size_t i = 0; i < reads.size(); i++) {
            if (use(reads[i])) {
                sourceSlots[_numSrcRegs] = i;
                sources[_numSrcRegs++] = reads[i];
            }
        }
        for (size_t i = 0; i < writes.size(); i++) {
            if (use(writes[i])) {
                destinationSlots[_numDestRegs] = i;
                destinations[_numDestRegs++] = writes[i];
                _numTypedDestRegs[writes[i].classValue()]++;
            }
        }
    }

    void
    readSources(ExecContext &xc, RegVal *values) const
    {
        for (int i = 0; i < _numSrcRegs; i++)
            values[sourceSlots[i]] = xc.getRegOperand(this, i);
    }

    void
    writeDestinations(ExecContext &xc, const RegVal *values) const
    {
        for (int i = 0; i < _numDestRegs; i++)
            xc.setRegOperand(this, i, values[destinationSlots[i]]);
    }

  private:
    bool
    use(const RegId &reg)
    {
        if (reg.is(IntRegClass))
            flags[IsInteger] = true;
        if (reg.is(FloatRegClass))
            flags[IsFloating] = true;
        return !reg.is(InvalidRegClass);
    }

    RegId sources[maxOperands];
    RegId destinations[maxOperands];
    /** Where each register stood in its list, which may have had gaps. */
    uint8_t sourceSlots[maxOperands] = {};
    uint8_t destinationSlots[maxOperands] = {};
};

class Compute : public Microop
{
  public:
    Compute(const ExtMachInst &inst, const char *name, OpClass op_class,
            const Registers &reads, const Registers &writes,
            Microcode::Action action)
        : Microop(inst, name, "compute", op_class, reads, writes),
          action(std::move(action))
    {}

    Fault
    execute(ExecContext *xc, trace::InstRecord *) const override
    {
        RegVal in[maxOperands] = {}, out[maxOperands];
        readSources(*xc, in);
        Fault fault = action(*xc, in, out);
        if (fault == NoFault)
            writeDestinations(*xc, out);
        return fault;
    }

  private:
    const Microcode::Action action;
};

/** Up to eight bytes of memory, and how to find them. */
struct Piece
{
    int segment;
    RegId base;
    int bytes;
    int addressBytes = 8;
    RegId index = noRegister;
    int scale = 0;
    Addr displacement = 0;
    bool ripRelative = false;
    /** The operand must be aligned, and the piece lies this far into it. */
    bool aligned = false;
    int offset = 0;
};

Piece
pieceOfOperand(const ExtMachInst &inst, int offset, int bytes, bool aligned)
{
    EmulEnv env(0, 0, bytes, inst.addrSize, inst.stackSize);
    env.doModRM(inst);
    const auto unlessAbsent = [](const RegId &reg) {
        return reg == int_reg::T0 ? noRegister : reg;
    };
    return {env.seg,
            unlessAbsent(env.base),
            bytes,
            inst.addrSize,
            unlessAbsent(env.index),
            env.scale,
            inst.displacement,
            isRipRelative(inst),
            aligned,
            offset};
}

class Access : public Microop
{
  protected:
    struct Operands
    {
        Addr address;
        RegVal data;
        Fault fault;
    };

    Access(const ExtMachInst &inst, const char *name, const char *kind,
           OpClass op_class, const Piece &piece, RegId from, RegId to)
        : Microop(inst, name, kind, op_class, {piece.base, piece.index, from},
                  {to}),
          piece(piece), everyByte(piece.bytes, true),
          requestFlags(piece.segment | floorLog2(piece.addressBytes)
                                           << AddrSizeFlagShift)
    {}

    Operands
    operands(ExecContext &xc) const
    {
        RegVal in[3] = {};
        readSources(xc, in);
        Addr start = in[0] + in[1] * piece.scale + piece.displacement;
        if (piece.ripRelative)
            start += xc.pcState().as<PCState>().npc();
        start &= mask(8 * piece.addressBytes);
        start += xc.readMiscReg(misc_reg::segEffBase(piece.segment));
        if (piece.aligned && start % 16)
            return {0, 0, std::make_shared<GeneralProtection>(0)};
        return {start + piece.offset, in[2], NoFault};
    }

    const Piece piece;
    const std::vector<bool> everyByte;
    Request::FlagsType requestFlags;
};

class Load : public Access
{
  public:
    Load(const ExtMachInst &inst, const char *name, const Piece &piece,
         RegId to, Request::FlagsType extra)
        : Access(inst, name, "load", MemReadOp, piece, noRegister, to)
    {
        flags[IsLoad] = true;
        requestFlags |= extra;
    }

    Fault
    execute(ExecContext *xc, trace::InstRecord *) const override
    {
        auto [address, data, fault] = operands(*xc);
        if (fault == NoFault) {
            fault = xc->readMem(address, reinterpret_cast<uint8_t *>(&data),
                                piece.bytes, requestFlags, everyByte);
        }
        if (fault == NoFault)
            writeDestinations(*xc, &data);
        return fault;
    }

    Fault
    initiateAcc(ExecContext *xc, trace::InstRecord *) const override
    {
        const auto [address, data, fault] = operands(*xc);
        if (fault != NoFault)
            return fault;
        return xc->initiateMemRead(address, piece.bytes, requestFlags,
                                   everyByte);
    }

    Fault
    completeAcc(Packet *pkt, ExecContext *xc,
                trace::InstRecord *) const override
    {
        RegVal data = 0;
        std::memcpy(&data, pkt->getConstPtr<uint8_t>(), piece.bytes);
        writeDestinations(*xc, &data);
        return NoFault;
    }
};

class Store : public Access
{
  public:
    Store(const ExtMachInst &inst, const char *name, const Piece &piece,
          RegId from)
        : Access(inst, name, "store", MemWriteOp, piece, from, noRegister)
    {
        flags[IsStore] = true;
    }

    Fault
    execute(ExecContext *xc, trace::InstRecord *) const override
    {
        auto [address, data, fault] = operands(*xc);
        if (fault != NoFault)
            return fault;
        return xc->writeMem(reinterpret_cast<uint8_t *>(&data), piece.bytes,
                            address, requestFlags, nullptr, everyByte);
    }

    Fault
    initiateAcc(ExecContext *xc, trace::InstRecord *record) const override
    {
        return execute(xc, record);
    }

    Fault
    completeAcc(Packet *, ExecContext *, trace::InstRecord *) const override
    {
        return NoFault;
    }
};

class Macroop : public MacroopBase
{
  public:
    Macroop(const ExtMachInst &inst, const char *name,
            const std::vector<StaticInstPtr> &parts)
        : MacroopBase(name, inst, parts.size(),
                      {0, 0, inst.opSize, inst.addrSize, inst.stackSize})
    {
        std::copy(parts.begin(), parts.end(), microops);
    }

    Fault
    execute(ExecContext *, trace::InstRecord *) const override
    {
        panic("%s can run only as its micro-ops", mnemonic);
    }
};

} // namespace

void
Microcode::load(RegId to, int offset, int bytes, bool will_store)
{
    const Piece piece = pieceOfOperand(inst, offset, bytes, aligned);
    const auto extra = will_store ? Request::READ_MODIFY_WRITE : 0UL;
    microops.emplace_back(new Load(inst, name, piece, to, extra));
}

void
Microcode::loadFrom(RegId to, int segment, RegId address, int bytes)
{
    // Any program's instruction may read the descriptor table.
    const int extra = segment == segment_idx::Tsg ? CPL0FlagBit : 0;
    microops.emplace_back(
        new Load(inst, name, {segment, address, bytes}, to, extra));
}

void
Microcode::store(RegId from, int offset, int bytes)
{
    const Piece piece = pieceOfOperand(inst, offset, bytes, aligned);
    microops.emplace_back(new Store(inst, name, piece, from));
}

void
Microcode::compute(OpClass op_class, const Registers &sources,
                   const Registers &destinations, Action action,
                   std::initializer_list<StaticInst::Flags> flags)
{
    microops.emplace_back(new Compute(inst, name, op_class, sources,
                                      destinations, std::move(action)));
    for (const StaticInst::Flags flag : flags)
        microops.back()->setFlag(flag);
}

StaticInstPtr
Microcode::finish()
{
    microops.front()->setFirstMicroop();
    microops.back()->setLastMicroop();
    // No interrupt may come between micro-ops, as it would lose temporaries.
    for (size_t i = 0; i + 1 < microops.size(); i++)
        microops[i]->setDelayedCommit();
    return new Macroop(inst, name, microops);
}

StaticInstPtr
faulting(const char *name, const ExtMachInst &inst, const Fault &fault,
         std::initializer_list<StaticInst::Flags> flags)
{
    Microcode code(name, inst);
    code.compute(
        IntAluOp, {}, {},
        [fault](ExecContext &, const RegVal *, RegVal *) { return fault; },
        flags);
    return code.finish();
}

} // namespace gem5::pcc_x86
