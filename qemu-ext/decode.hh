// Decodes just enough x86-64 to recognise the instructions that the model must
// see, since QEMU gives a plugin only an instruction's bytes.

#ifndef PCCSIM_QEMU_EXT_DECODE_HH
#define PCCSIM_QEMU_EXT_DECODE_HH

#include <array>
#include <cstdint>
#include <optional>

#include "model/sim/branch_history.hh"

namespace pccsim
{

struct Privileged
{
    enum class Op : uint8_t { Wrmsr, WriteCr3, WriteCr4, Invlpg, Hlt, Iret };
    static constexpr int none = -1;

    Op op = Op::Wrmsr;
    /** The operand is base + (index << scale) + offset, by register number. */
    int base = none;
    int index = none;
    int scale = 0;
    uint64_t offset = 0;
};

/** An instruction's bytes, padded with zeros. */
using Code = std::array<uint8_t, 16>;

/** Decodes 64-bit code. @param next The address of the next instruction. */
std::optional<Privileged> decode(const Code &code, uint64_t next);

/** The accesses in each pass of a repeated string instruction, or else 0. */
unsigned stringAccesses(const Code &code);

/** True of a REP MOVS or STOS with no segment or address-size prefix. */
bool isFastString(const Code &code);

/** True of an AVX access that QEMU makes in pieces, and a real core at once.
 */
bool isMadeInPieces(const Code &code);

Branch::Kind branchKind(const Code &code);

bool isPause(const Code &code);

enum class ClockRead : uint8_t { No, Yes, IfItsSystemCallDoes };

/** Whether a user instruction reads the time. `before` is the one before. */
ClockRead clockReadBy(const Code &code, const Code &before, uint64_t pc);
bool systemCallReadsClock(uint64_t number);

/** Recognises common instructions that can neither touch memory nor fault. */
bool registersOnly(const Code &code);

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_DECODE_HH
