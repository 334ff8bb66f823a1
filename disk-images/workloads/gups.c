/*
 * gups BYTES UPDATES THREADS SEED
 *
 * Uniformly random updates of one table. Each thread has a slice of its own.
 */

#include "common.h"

static uint64_t *table;
static uint64_t words, updates, threads, seed;

static void
update(unsigned thread)
{
    uint64_t slice = words / threads;
    uint64_t *mine = table + thread * slice;
    uint64_t state = seed + thread;
    for (uint64_t left = updates / threads; left; left--)
        mine[random_below(&state, slice)]++;
}

int
main(int argc, char **argv)
{
    words = argument(argc, argv, 1) / 8;
    updates = argument(argc, argv, 2);
    threads = argument(argc, argv, 3);
    seed = argument(argc, argv, 4);
    table = named_array("table", words * 8);
    touch(table, words * 8);

    measure(threads, update);

    uint64_t sum = 0;
    for (uint64_t i = 0; i < words; i++)
        sum += table[i];
    return verdict(sum == updates / threads * threads);
}
