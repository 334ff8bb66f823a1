/*
 * gather BYTES READS THREADS SEED
 *
 * Uniformly random reads of one table, all of which every thread reads.
 */

#include "common.h"

static uint64_t *table;
static uint64_t words, reads, threads, seed;
static uint64_t sums[MAX_THREADS];

static void
gather(unsigned thread)
{
    uint64_t state = seed + thread;
    uint64_t sum = 0;
    for (uint64_t left = reads / threads; left; left--)
        sum += table[random_below(&state, words)];
    sums[thread] = sum;
}

/* The first word of each page holds its number, and the others are zero. */
static uint64_t
expected(unsigned thread)
{
    uint64_t state = seed + thread;
    uint64_t sum = 0;
    for (uint64_t left = reads / threads; left; left--) {
        const uint64_t byte = 8 * random_below(&state, words);
        sum += byte % PAGE ? 0 : byte / PAGE;
    }
    return sum;
}

int
main(int argc, char **argv)
{
    words = argument(argc, argv, 1) / 8;
    reads = argument(argc, argv, 2);
    threads = argument(argc, argv, 3);
    seed = argument(argc, argv, 4);
    table = named_array("table", words * 8);
    touch(table, words * 8);
    for (uint64_t word = 0; word < words; word += PAGE / 8)
        table[word] = word / (PAGE / 8);

    measure(threads, gather);

    bool right = true;
    for (unsigned thread = 0; thread < threads; thread++)
        right &= sums[thread] == expected(thread);
    return verdict(right);
}
