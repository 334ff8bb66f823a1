// What QEMU's plugin interface has no call for. These use QEMU's own
// functions, which only a build with --enable-modules exports. The first call
// of any throws if one is hidden.

#ifndef PCCSIM_QEMU_EXT_INTERNALS_HH
#define PCCSIM_QEMU_EXT_INTERNALS_HH

#include <cstdint>
#include <functional>

namespace pccsim
{

/**
 * Flushes QEMU's own TLB, which the guest cannot see. It starts small and
 * grows only when flushed, and its misses would take most of a run.
 * @return QEMU's state of that vCPU.
 */
const void *flushQemuTlb(unsigned vcpu);

/** Makes QEMU go on to the next vCPU after the current block. */
void endTurn(unsigned vcpu);

/**
 * Has QEMU translate as if vCPUs ran in parallel, though they take turns.
 * Otherwise QEMU 10.0 builds one vCPU's index into code that all of them
 * share. The price is that it never finishes a misaligned locked instruction.
 */
void translateAsParallel(unsigned vcpu);

/**
 * QEMU's own clock for the guest, in ticks of its time-stamp counter. QEMU
 * lets only the last instruction of a block read it.
 */
uint64_t guestClock();

/** The instructions that the guest has run. Call it as guestClock(). */
uint64_t guestInstructions();

/**
 * From now on, the guest's counter and timers show `busy`, in place of one
 * tick for each instruction. They still skip ahead while all vCPUs sleep.
 */
void replaceClock(std::function<uint64_t()> busy);

/** Where QEMU keeps the first byte of the guest's memory. */
uint8_t *guestMemory();

/**
 * Stops the guest for good after the current block, before any other vCPU or
 * any timer can run. Then it calls `then`, on a thread of its own.
 */
void stopGuest(unsigned vcpus, void (*then)());

/** Writes physical memory, and drops any code that was translated from it. */
using MemoryWriter = void(uint64_t address, const void *data, uint64_t size,
                          bool is_write);

MemoryWriter *memoryWriter();

enum class GdbRegister : uint8_t { Rax, Rbx, Rcx, Rdx, Rsi, Rdi };

void writeRegister(unsigned vcpu, GdbRegister which, uint64_t value);

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_INTERNALS_HH
