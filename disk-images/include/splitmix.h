/* SplitMix64: seeded random numbers that are the same on every machine. */

#ifndef PCCSIM_SPLITMIX_H
#define PCCSIM_SPLITMIX_H

#include <stdint.h>

static inline uint64_t
random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

static inline uint64_t
random_below(uint64_t *state, uint64_t limit)
{
    return (uint64_t)((__uint128_t)random_next(state) * limit >> 64);
}

#endif /* PCCSIM_SPLITMIX_H */
