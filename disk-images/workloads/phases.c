/*
 * phases BYTES HOT_BYTES READS PHASES SEED
 *
 * Streams through an array once, and then reads at random from a hot set that
 * moves in each phase. Run it as a whole program: its work markers then only
 * divide the counts by phase, and no policy hears of them.
 */

#include "common.h"

int
main(int argc, char **argv)
{
    uint64_t words = argument(argc, argv, 1) / 8;
    uint64_t hot = argument(argc, argv, 2) / 8;
    uint64_t reads = argument(argc, argv, 3);
    uint64_t phases = argument(argc, argv, 4);
    uint64_t state = argument(argc, argv, 5);
    if (hot * phases > words)
        die("phases: the hot sets do not fit in the array");

    volatile uint64_t *array = named_array("array", words * 8);
    for (uint64_t i = 0; i < words; i++)
        array[i] = i;

    uint64_t wrong = 0;
    for (uint64_t phase = 0; phase < phases; phase++) {
        uint64_t first = words - (phase + 1) * hot;
        m5_work_begin(0, 0);
        for (uint64_t left = reads; left; left--) {
            uint64_t i = first + random_below(&state, hot);
            wrong |= array[i] ^ i;
        }
        m5_work_end(0, 0);
    }
    return verdict(!wrong);
}
