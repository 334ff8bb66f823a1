/*
 * Two loops make walks in the ratio 3 to 1, and three arrays in the ratio 2 to
 * 1 to 1. Each step goes to a new page of an array far larger than the TLBs.
 * It is also C++, in which it uses `new` and std::vector.
 */

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
#include <vector>
#endif

#ifndef PAGES
#define PAGES 2048
#endif

enum { BYTES = PAGES * 4096 };

static char global_array[BYTES];

static inline __attribute__((always_inline)) void
touch(volatile char *array, long step)
{
    array[step % PAGES * 4096 + 64] += 1; /* inlined */
}

static __attribute__((noinline)) void
first_loop(char *a, char *b, long steps)
{
    for (long step = 0; step < steps; step++) {
        touch(a, step);
        touch(a, step + PAGES / 2);
        touch(b, step);
    }
}

static __attribute__((noinline)) void
second_loop(volatile char *c, long steps)
{
    for (long step = 0; step < steps; step++)
        c[step % PAGES * 4096] += 1; /* direct */
}

/* With a second argument, a child does the work on its parent's arrays. */
int
main(int argc, char **argv)
{
    const long steps = strtol(argv[1], NULL, 10);
#ifdef __cplusplus
    char *a = new char[BYTES]; /* first array */
    std::vector<char> kept;
    kept.reserve(BYTES); /* second array */
    char *b = kept.data();
#else
    char *a = malloc(BYTES);    /* first array */
    char *b = calloc(BYTES, 1); /* second array */
#endif
    if (argc <= 2 || !fork()) {
        first_loop(a, b, steps);
        second_loop(global_array, steps);
        printf("%d\n", a[64] + b[64]);
    }
    wait(NULL);
    exit(0);
}
