/*
 * gigabytes hot-first | hot-last
 *
 * Reads one 1GB region at random, while it streams through the other.
 *
 * gigabytes uneven
 *
 * Leaves two gigabytes of physical memory 90% and 10% full, in that order,
 * and then waits for a 1GB page.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "m5ops.h"
#include "splitmix.h"

#define GIANT (1UL << 30)
#define HUGE (2UL << 20)
#define BASE ((char *)(1UL << 44))

static char *
map(char *at, uint64_t bytes)
{
    return mmap(at, bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void
hot_and_streamed(int hot_first)
{
    volatile char *hot = map(BASE, 2 * GIANT) + (hot_first ? 0 : GIANT);
    volatile char *streamed = BASE + (hot_first ? GIANT : 0);
    uint64_t state = 1;
    madvise(BASE, 2 * GIANT, MADV_POPULATE_WRITE);
    printf("hot %p\n", (void *)hot);
    m5_work_begin(0, 0);
    for (uint64_t i = 0; i < GIANT; i += 512) {
        streamed[i];
        hot[random_below(&state, GIANT)];
    }
    m5_work_end(0, 0);
}

static uint64_t
frame_of(const char *address)
{
    static int pagemap;
    uint64_t entry = 0;
    pagemap = pagemap ?: open("/proc/self/pagemap", O_RDONLY);
    if (pread(pagemap, &entry, 8, (uintptr_t)address / 4096 * 8) != 8)
        exit(1);
    return entry & ((1UL << 55) - 1);
}

static void
uneven(void)
{
    enum { MOST = 8192, GIGABYTES = 32 };
    static unsigned where[MOST], held[GIGABYTES], tenths[GIGABYTES];
    unsigned count = 0;
    /* The gaps keep these from being 1GB regions themselves. */
    for (unsigned whole = 0; whole < 2; count++) {
        char *block = map(BASE + 2 * HUGE * count, HUGE);
        *block = 1;
        where[count] = frame_of(block) >> 18;
        whole += ++held[where[count]] == 512;
    }
    for (unsigned n = 0, left = 9; n < GIGABYTES && left < 10; n++) {
        if (held[n] == 512) {
            tenths[n] = left;
            left -= 8;
        }
    }
    for (unsigned i = 0; i < count; i++) {
        if (--held[where[i]] % 10 >= tenths[where[i]])
            munmap(BASE + 2 * HUGE * i, HUGE);
    }
    volatile char *region = map(BASE - 2 * GIANT, GIANT);
    *region = 1;
    m5_work_begin(0, 0);
    for (int i = 0; i < 100000; i++)
        *region;
    m5_work_end(0, 0);
}

int
main(int argc, char **argv)
{
    if (!strcmp(argv[1], "uneven"))
        uneven();
    else
        hot_and_streamed(!strcmp(argv[1], "hot-first"));
    return 0;
}
