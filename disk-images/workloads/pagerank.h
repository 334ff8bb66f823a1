/*
 * What both PageRank programs share. Each vertex with a large enough residual
 * adds it to its rank, and pushes a share of it to its neighbours.
 */

#ifndef PCCSIM_WORKLOADS_PAGERANK_H
#define PCCSIM_WORKLOADS_PAGERANK_H

#include "frontier.h"

#define ALPHA 0.85
#define EPSILON 0.01

static inline __attribute__((always_inline)) void
push_share(uint64_t u, double share, double *residuals, struct found *found)
{
    const bool alone = threads == 1;
    const uint64_t *last = edges + offsets[u + 1];
    for (const uint64_t *v = edges + offsets[u]; v < last; v++) {
        double before = residuals[*v];
        double after = before + share;
        if (alone)
            residuals[*v] = after;
        while (!alone && !__atomic_compare_exchange(
                             &residuals[*v], &before, &after, false,
                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            after = before + share;
        if (before < EPSILON && after >= EPSILON)
            push(found, *v);
    }
}

/* After any round, only the vertices on the worklist have work left. */
static bool
all_listed(const double *residuals)
{
    uint64_t unfinished = 0;
    for (uint64_t v = 0; v < graph.vertices; v++)
        unfinished += residuals[v] >= EPSILON;
    return unfinished == frontier.size;
}

/*
 * After any round, a vertex's rank and residual add up to what PageRank's
 * equation gives it. This overwrites the array that it is lent.
 */
static bool
balanced(const double *ranks, const double *residuals, double *expected)
{
    bool right = true;
    for (uint64_t v = 0; v < graph.vertices; v++)
        expected[v] = 1 - ALPHA;
    for (uint64_t u = 0; u < graph.vertices; u++) {
        const double degree = (double)(offsets[u + 1] - offsets[u]);
        for (uint64_t e = offsets[u]; e < offsets[u + 1]; e++)
            expected[edges[e]] += ALPHA * ranks[u] / degree;
    }
    for (uint64_t v = 0; v < graph.vertices; v++) {
        right &= __builtin_fabs(ranks[v] + residuals[v] - expected[v]) <
                 1e-7 * expected[v];
    }
    return right;
}

#endif /* PCCSIM_WORKLOADS_PAGERANK_H */
