/*
 * Markers for the region of interest, which is the measured part of a run.
 * Include this in any x86-64 program; it needs no library. gem5 executes these
 * instructions itself, and on QEMU the guest kernel does. Anywhere else they
 * raise SIGILL.
 */

#ifndef PCCSIM_M5OPS_H
#define PCCSIM_M5OPS_H

#include <stdint.h>

#define PCCSIM_M5OP(code, first, second)                                      \
    __asm__ volatile(".byte 0x0f, 0x04; .word " #code                         \
                     :                                                        \
                     : "D"(first), "S"(second)                                \
                     : "rax", "memory")

static inline void
m5_work_begin(uint64_t work, uint64_t thread)
{
    PCCSIM_M5OP(0x5a, work, thread);
}

static inline void
m5_work_end(uint64_t work, uint64_t thread)
{
    PCCSIM_M5OP(0x5b, work, thread);
}

#endif /* PCCSIM_M5OPS_H */
