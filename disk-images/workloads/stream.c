/*
 * stream BYTES PASSES
 *
 * Adds 1 to every word of an array in address order, so that each pass causes
 * at most one walk for each page.
 */

#include "common.h"

static volatile uint64_t *array;
static uint64_t words, passes;

static void
sweep(unsigned thread)
{
    volatile uint64_t *end = array + words;
    for (uint64_t pass = 0; pass < passes; pass++) {
        for (volatile uint64_t *word = array; word < end; word++)
            ++*word;
    }
}

int
main(int argc, char **argv)
{
    words = argument(argc, argv, 1) / 8;
    passes = argument(argc, argv, 2);
    uint64_t *memory = named_array("array", words * 8);
    touch(memory, words * 8);
    array = memory;

    measure(1, sweep);

    uint64_t wrong = 0;
    for (uint64_t i = 0; i < words; i++)
        wrong |= memory[i] ^ passes;
    return verdict(!wrong);
}
