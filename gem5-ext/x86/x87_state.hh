// Where we keep the x87 registers, with all of their 80 bits.
//
// gem5 gives each register 64 bits, and keeps a double there. We keep the
// significand there, as MMX expects, and put the rest in three registers that
// gem5's microcode never uses. O3 renames these, and gem5 copies them in a CPU
// switch and a checkpoint, like any others. The registers are in the order of
// the stack, ST(0) first, so the decoder need not know where its top is.
//
// Not modelled: the address and opcode of the last x87 instruction, which
// read as zero, and the tags and exponents that an MMX instruction sets.

#ifndef __PCCSIM_GEM5_EXT_X86_X87_STATE_HH__
#define __PCCSIM_GEM5_EXT_X86_X87_STATE_HH__

#include "gem5-ext/x86/microcode.hh"

namespace gem5::pcc_x86
{

/** The values of the registers that X87State::registers() lists. */
struct X87State
{
    static constexpr int words = 11;
    static constexpr uint16_t defaultControl = 0x37f;
    static constexpr uint16_t exceptions = 0x3f;

    uint64_t significands[8];
    uint16_t signsAndExponents[8];
    /** It is stored so, because gem5 resets its registers to zero. */
    uint16_t controlXorDefault;
    uint16_t status;
    /** One bit for each register that is not empty, as FXSAVE gives it. */
    uint32_t tags;

    static Registers
    registers()
    {
        using namespace X86ISA;
        Registers all;
        for (int i = 0; i < 8; i++)
            all.push_back(float_reg::fpr(i));
        all.insert(all.end(), {float_reg::microfp(0), float_reg::microfp(7),
                               intRegClass[int_reg::MicroEnd]});
        return all;
    }

    uint16_t
    control() const
    {
        return controlXorDefault ^ defaultControl;
    }

    /** The unmasked exceptions that the next waiting instruction reports. */
    uint16_t
    pending() const
    {
        return status & ~control() & exceptions;
    }

    /** Fixes the bits that hardware reserves, or derives from the others. */
    void
    setControlAndStatus(uint16_t new_control, uint16_t new_status)
    {
        constexpr uint16_t writable = 0x1f3f, alwaysSet = 0x40;
        constexpr uint16_t summaryAndBusy = 0x8080;
        controlXorDefault =
            ((new_control & writable) | alwaysSet) ^ defaultControl;
        status = new_status & ~summaryAndBusy;
        if (pending())
            status |= summaryAndBusy;
    }
};

static_assert(sizeof(X87State) == X87State::words * sizeof(RegVal));

} // namespace gem5::pcc_x86

#endif // __PCCSIM_GEM5_EXT_X86_X87_STATE_HH__
