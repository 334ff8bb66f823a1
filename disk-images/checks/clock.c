/*
 * clock BYTES STEPS THREADS
 *
 * Checks that a hand-off loses no state. Threads update a table at random,
 * keep sums in SSE registers and in thread-local storage, and sometimes sleep.
 * Neither the clock nor the time-stamp counter may run backwards on any core.
 */

#include <time.h>

#include "common.h"

static uint64_t *table;
static uint64_t words, steps, threads;
static uint64_t latest[2];
static bool wrong;
static __thread volatile uint64_t own_count;

static uint64_t
nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

static void
check_clocks(void)
{
    for (int i = 0; i < 2; i++) {
        const uint64_t before = __atomic_load_n(&latest[i], __ATOMIC_SEQ_CST);
        const uint64_t now = i ? cycle_count() : nanoseconds();
        if (now < before)
            wrong = true;
        __atomic_store_n(&latest[i], now, __ATOMIC_SEQ_CST);
    }
}

static void
work(unsigned thread)
{
    uint64_t slice = words / threads;
    uint64_t state = thread + 1;
    double sum = 0;
    for (uint64_t step = 1; step <= steps; step++) {
        table[thread * slice + random_below(&state, slice)]++;
        sum += 0.5;
        own_count++;
        if (step % 16 == 0)
            check_clocks();
        if (step % 256 == 0)
            nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    if (2 * sum != (double)steps || own_count != steps)
        wrong = true;
}

int
main(int argc, char **argv)
{
    words = argument(argc, argv, 1) / 8;
    steps = argument(argc, argv, 2);
    threads = argument(argc, argv, 3);
    table = named_array("table", words * 8);
    touch(table, words * 8);

    measure(threads, work);

    uint64_t sum = 0;
    for (uint64_t i = 0; i < words; i++)
        sum += table[i];
    return verdict(!wrong && sum == steps * threads);
}
