/* Helpers for our workloads and checks: arguments, arrays and threads. */

#ifndef PCCSIM_WORKLOADS_COMMON_H
#define PCCSIM_WORKLOADS_COMMON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "m5ops.h"
#include "splitmix.h"

#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)
#define MAX_THREADS 64

__attribute__((format(printf, 1, 2), noreturn)) void die(const char *format,
                                                         ...);

static inline void
must(bool succeeded, const char *what)
{
    if (!succeeded)
        die("%s failed: %m", what);
}

/* argv[index] as a number. */
uint64_t argument(int argc, char **argv, int index);

/*
 * Maps an untouched, 2MB-aligned array, and prints "array NAME ADDRESS BYTES"
 * so that results can say what was promoted. Addresses are the same in every
 * run. With PCCSIM_HUGETLB set to a page size, hugetlb pages back the array.
 * With PCCSIM_DATA_NODE set, it lies on that node.
 */
void *named_array(const char *name, uint64_t bytes);

/* Faults an array in, in address order, without changing it. */
void touch(void *array, uint64_t bytes);

/*
 * Runs work(0) to work(threads - 1) as the region of interest. The threads are
 * created before it, and are pinned in turn to the cores that they may use.
 */
void measure(unsigned threads, void (*work)(unsigned thread));

/* Waits for all of measure()'s threads. */
void barrier(void);

/* Prints whether the answer was right, and returns the exit status. */
int verdict(bool right);

/* Maps anonymous memory at any address. */
void *map_anonymous(uint64_t bytes, int protection);

/* A field of the smaps entry that starts at `address`, in kB. */
long smaps_kb(const void *address, const char *field);

/* Gives a range a MPOL_* policy over one node, without moving its pages. */
void bind_to_node(void *address, uint64_t bytes, int mode, unsigned node);

void pin_to_core(unsigned core);

static inline uint64_t
cycle_count(void)
{
    uint32_t low;
    uint32_t high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

#endif /* PCCSIM_WORKLOADS_COMMON_H */
