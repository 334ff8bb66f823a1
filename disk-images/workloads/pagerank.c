/*
 * pagerank GRAPH THREADS ROUNDS
 *
 * The paper's PageRank: each vertex with a large enough residual adds it to
 * its rank, and pushes a share of it to its neighbours.
 */

#define NAME "pagerank"
#include "frontier.h"

#define ALPHA 0.85
#define EPSILON 0.01

static double *ranks, *property, *shares; /* the property is the residual */

static inline void
absorb(uint64_t v, struct found *found)
{
    const uint64_t degree = offsets[v + 1] - offsets[v];
    ranks[v] += property[v];
    shares[v] = degree ? ALPHA * property[v] / (double)degree : 0;
    property[v] = 0;
}

static inline void
spread(uint64_t u, struct found *found)
{
    double *residuals = property;
    const double share = shares[u];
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

static void
iterate(unsigned thread)
{
    do {
        visit_all(thread, absorb);
        visit_all(thread, spread);
    } while (next_round(thread));
}

/*
 * After any pass, a vertex's rank and residual add up to what PageRank's
 * equation gives it, and only the vertices on the worklist have work left.
 */
static bool
consistent(void)
{
    double *expected = shares;
    uint64_t unfinished = 0;
    bool right = true;
    for (uint64_t v = 0; v < graph.vertices; v++)
        expected[v] = 1 - ALPHA;
    for (uint64_t u = 0; u < graph.vertices; u++) {
        const double degree = (double)(offsets[u + 1] - offsets[u]);
        for (uint64_t e = offsets[u]; e < offsets[u + 1]; e++)
            expected[edges[e]] += ALPHA * ranks[u] / degree;
    }
    for (uint64_t v = 0; v < graph.vertices; v++) {
        right &= __builtin_fabs(ranks[v] + property[v] - expected[v]) <
                 1e-7 * expected[v];
        unfinished += property[v] >= EPSILON;
    }
    return right && unfinished == frontier.size;
}

int
main(int argc, char **argv)
{
    open_graph(argc, argv);
    property = (double *)load(-1, "property", graph.vertices);
    ranks = (double *)load(-1, "ranks", graph.vertices);
    shares = (double *)load(-1, "shares", graph.vertices);
    make_worklists(graph.vertices);
    for (uint64_t v = 0; v < graph.vertices; v++)
        property[v] = 1 - ALPHA;
    list_every_vertex();

    measure(threads, iterate);

    print_rounds();
    return verdict(consistent());
}
