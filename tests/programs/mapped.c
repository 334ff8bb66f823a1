/*
 * mapped private | shared | advised | written | overlong | restless FILE
 *
 * Reads a mapped file at random, and prints the sum of what it read.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "splitmix.h"

#define IS(word) (!strcmp(argv[1], word))
#define STEPS 300000
#define PAGE 4096

static uint64_t state = 1;

static uint64_t
sum_of(const unsigned char *bytes, uint64_t size, int steps)
{
    uint64_t sum = 0;
    while (steps--)
        sum += bytes[random_below(&state, size)];
    return sum;
}

/* Four processes map, change, drop and migrate the same pages. */
static uint64_t
restless(int file, uint64_t size)
{
    state += 2 * !fork();
    state += !fork();
    uint64_t sum = 0;
    for (int turn = 0; turn < 60; turn++) {
        unsigned char *bytes =
            mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
        unsigned char *page = bytes + random_below(&state, size / PAGE) * PAGE;
        const unsigned long node = 1UL << turn % 2;
        if (turn % 3 == 0)
            madvise(bytes, size, MADV_HUGEPAGE);
        sum += sum_of(bytes, size, STEPS / 100);
        switch (random_below(&state, 5)) {
        case 0:
            mprotect(page, PAGE, PROT_READ | PROT_WRITE);
            ++*page;
            break;
        case 1:
            madvise(page, PAGE, MADV_DONTNEED);
            break;
        case 2:
            madvise(bytes, size, MADV_PAGEOUT);
            break;
        case 3:
            /* MPOL_BIND, with MPOL_MF_MOVE_ALL */
            syscall(SYS_mbind, bytes, size, 2, &node, 3, 4);
            break;
        default:
            mprotect(bytes, size, PROT_READ | PROT_EXEC);
        }
        sum += sum_of(bytes, size, STEPS / 100);
        munmap(bytes, size);
    }
    while (wait(NULL) > 0)
        continue;
    return sum;
}

int
main(int argc, char **argv)
{
    uint64_t sum = 0;
    const int file = open(argv[argc - 1], O_RDONLY);
    const uint64_t size = lseek(file, 0, SEEK_END);
    if (IS("restless")) {
        sum = restless(file, size);
    } else {
        unsigned char *bytes =
            mmap(NULL, size << IS("overlong"),
                 PROT_READ | (IS("written") ? PROT_WRITE : 0),
                 IS("shared") ? MAP_SHARED : MAP_PRIVATE, file, 0);
        if (IS("advised")) {
            madvise(bytes, size, MADV_HUGEPAGE);
            /* Readahead that meets a huge page goes on with 4KB ones. */
            madvise(bytes, size, MADV_RANDOM);
        }
        if (IS("written"))
            ++*bytes;
        sum = sum_of(bytes, size, STEPS);
    }
    printf("%lu\n", sum);
    return 0;
}
