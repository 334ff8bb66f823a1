/*
 * Our graph file, in compressed sparse row (CSR) form. This header is followed
 * by vertices + 1 offsets, then the neighbours, and then a weight for each
 * neighbour if the graph is weighted. Every value is a little-endian 8-byte
 * word.
 */

#ifndef PCCSIM_CSR_H
#define PCCSIM_CSR_H

#include <stdint.h>

#define CSR_MAGIC 0x3152534343435000ULL
#define CSR_UNREACHED UINT64_MAX

struct csr_header
{
    uint64_t magic;
    uint64_t vertices;
    uint64_t edges; /* directed, so twice the undirected count */
    uint64_t source;
    uint64_t depth_hash; /* of the right answer to a BFS from the source */
};

/* Each step is a bijection, so any single wrong value changes the hash. */
static inline uint64_t
csr_hash(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * 0x9e3779b97f4a7c15ULL + 1;
}

#endif /* PCCSIM_CSR_H */
