/*
 * pagerank GRAPH THREADS ROUNDS
 *
 * PageRank with one array of residuals. A round first streams through the
 * worklist to absorb them, and then pushes the shares in a second pass.
 */

#define NAME "pagerank"
#include "pagerank.h"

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
    push_share(u, shares[u], property, found);
}

static void
iterate(unsigned thread)
{
    do {
        visit_all(thread, absorb);
        visit_all(thread, spread);
    } while (next_round(thread));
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
    return verdict(all_listed(property) && balanced(ranks, property, shares));
}
