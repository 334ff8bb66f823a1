// What the parts of QEMU's TCG plugin share. plugin.cc sets it up, and
// instrument.cc hooks each block of code that QEMU translates, so that Machine
// hears of its events. All vCPUs must run on one thread, which QEMU's -icount
// option ensures.

#ifndef PCCSIM_QEMU_EXT_PLUGIN_HH
#define PCCSIM_QEMU_EXT_PLUGIN_HH

#include <iostream>

#include "qemu-ext/fast_strings.hh"
#include "qemu-ext/machine.hh"
#include "qemu-ext/plugin_api.hh"

namespace pccsim
{

inline Machine *machine;
inline const Options *options;
inline qemu::Scoreboard *scoreboard;

/** An exception must not unwind into QEMU. */
template <class Action>
void
guarded(Action action) noexcept
{
    try {
        action();
    } catch (const std::exception &error) {
        std::cerr << "fatal: pccsim plugin: " << error.what() << std::endl;
        std::_Exit(EXIT_FAILURE);
    }
}

// The registers' numbers in instructions.
constexpr int rax = 0;
constexpr int rcx = 1;
constexpr int rdx = 2;
constexpr int rsp = 4;
constexpr int rbp = 5;
constexpr int rsi = 6;
constexpr int rdi = 7;
constexpr int r8 = 8;
constexpr int r10 = 10;
constexpr int rip = 16;

uint64_t readRegister(int number);

void instrument(qemu::Block *block);
qemu::Instruction *lastOf(qemu::Block *block);
Code codeOf(qemu::Instruction *instruction);

// access_hooks.cc
void hookAccesses(qemu::Instruction *instruction, const Code &code,
                  uint64_t pc, uint16_t alias);
void hookFastString(qemu::Instruction *instruction, const StringSite &wanted);
/** Two for each vCPU: the kernel's, and then the user's. */
inline std::deque<FastStrings> strings;
FastStrings &stringsOf(unsigned vcpu, bool user);

// cpuid_hooks.cc
void hookAroundCpuid(qemu::Instruction *instruction, const Code &code,
                     uint64_t pc);
void archiveCpuid(Archive &archive);

// profile_hooks.cc
/** Returns the block's alias, for Machine::withAlias(). */
uint16_t hookForProfile(qemu::Block *block);

// checkpoint.cc
/** Ends the run after the current block, with a checkpoint.
 */
void takeCheckpoint(const char *status);
/** Loads our part of options->restore. QEMU loads its own. */
void restoreCheckpoint();

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_PLUGIN_HH
