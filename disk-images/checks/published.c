/*
 * published LOOP BYTES STEPS
 *
 * Loops that do the same work as programs whose times on real machines have
 * been published. results/scorecard.md names each one's original. BYTES is the
 * size of the table, and a power of two.
 */

#include <string.h>

#include "common.h"

#define STREAMS 128
#define BATCH 1024

static uint64_t *table;
static uint64_t words;
static uint64_t steps;
static volatile uint64_t result;

/* Each address takes three draws, and waits for the byte read before it. */
static void
chain(unsigned thread)
{
    const uint8_t *bytes = (const uint8_t *)table;
    const uint64_t mask = 8 * words - 1;
    uint32_t state = 0;
    for (uint64_t left = steps; left; left--) {
        uint32_t at = 0;
#pragma GCC unroll 3
        for (int draw = 0; draw < 3; draw++) {
            state = state * 1103515245U + 12345;
            at |= draw < 2 ? (state >> 16 & 0xff) << 8 * draw
                           : state & 0x7fff0000;
        }
        state |= bytes[at & mask];
    }
    result = state;
}

/* Blackman and Vigna's xoshiro256+, with its state in memory. */
static uint64_t
xoshiro(uint64_t *s)
{
    const uint64_t a = s[0];
    const uint64_t b = s[1];
    const uint64_t c = s[2] ^ a;
    const uint64_t d = s[3] ^ b;
    const uint64_t drawn = a + s[3];
    s[0] = a ^ d;
    s[1] = b ^ c;
    s[2] = c ^ b << 17;
    s[3] = d << 45 | d >> 19;
    return drawn;
}

/* Independent reads. Each index is drawn by a call, and checked twice. */
static void
reads(unsigned thread)
{
    uint64_t (*volatile hidden)(uint64_t *) = xoshiro;
    uint64_t (*const draw)(uint64_t *) = hidden;
    const uint64_t count = words;
    const uint64_t fair = UINT64_MAX - -count % count;
    const uint64_t *const data = table;
    uint64_t state[4];
    uint64_t seed = 1;
    for (int i = 0; i < 4; i++)
        state[i] = random_below(&seed, UINT64_MAX);
    for (uint64_t left = steps; left; left--) {
        __uint128_t wide = 0;
        do {
            wide = (__uint128_t)draw(state) * count;
        } while ((uint64_t)wide > fair);
        const uint64_t at = wide >> 64;
        if (at >= count || data[at])
            die("published: a read went wrong");
    }
}

/* The shift register of the HPC Challenge's RandomAccess. */
static uint64_t
shifted(uint64_t value)
{
    return value << 1 ^ (value >> 63 ? 7 : 0);
}

/* Each step takes a remainder, and updates a word and its mirror image. */
static void
mirrored(unsigned thread)
{
    static uint64_t streams[STREAMS];
    uint64_t *const data = table;
    const uint64_t count = words;
    uint64_t seed = 1;
    for (int i = 0; i < STREAMS; i++)
        streams[i] = random_below(&seed, UINT64_MAX);
    for (uint64_t left = steps / STREAMS; left; left--) {
        for (volatile uint64_t *s = streams; s < streams + STREAMS; s++) {
            const uint64_t value = shifted(*s);
            *s = value;
            data[value % count] ^= value;
            data[count - value % count] ^= value;
        }
    }
}

/* Updates in batches, whose addresses are all worked out first. */
static void
batches(unsigned thread)
{
    static uint64_t batch[BATCH];
    uint64_t *const data = table;
    const uint64_t mask = words - 1;
    uint64_t seed = 1;
    uint64_t value = random_below(&seed, UINT64_MAX);
    for (uint64_t left = steps / BATCH; left; left--) {
        for (int i = 0; i < BATCH; i++)
            batch[i] = value = shifted(value);
        for (int i = 0; i < BATCH; i++)
            data[batch[i] & mask] ^= batch[i];
    }
}

int
main(int argc, char **argv)
{
    static const struct
    {
        const char *name;
        void (*work)(unsigned thread);
    } loops[] = {{"chain", chain},
                 {"reads", reads},
                 {"mirrored", mirrored},
                 {"batches", batches}};
    const uint64_t bytes = argument(argc, argv, 2);
    words = bytes / 8;
    steps = argument(argc, argv, 3);
    if (!words || (bytes & (bytes - 1)))
        die("published: BYTES must be a power of two");
    table = named_array("table", bytes + HUGE_PAGE);
    touch(table, bytes + HUGE_PAGE);
    for (size_t i = 0; i < sizeof(loops) / sizeof(loops[0]); i++) {
        if (!strcmp(argv[1], loops[i].name)) {
            measure(1, loops[i].work);
            return 0;
        }
    }
    die("published: there is no loop named %s", argv[1]);
}
