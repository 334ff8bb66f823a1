/*
 * pagerank-fused GRAPH THREADS ROUNDS
 *
 * PageRank with the access pattern of the paper's artifact. A round is one
 * pass, which takes residuals from one array and pushes them into another. The
 * two arrays then change places, so they take turns at being hot.
 */

#define NAME "pagerank-fused"
#include "pagerank.h"

static double *ranks, *properties[2];

static inline double *
pushed_this_round(void)
{
    return properties[frontier.rounds % 2];
}

static inline double *
pushed_last_round(void)
{
    return properties[(frontier.rounds + 1) % 2];
}

static inline void
absorb_and_spread(uint64_t u, struct found *found)
{
    const uint64_t degree = offsets[u + 1] - offsets[u];
    const double residual = pushed_last_round()[u];
    pushed_last_round()[u] = 0;
    ranks[u] += residual;
    if (degree) {
        push_share(u, ALPHA * residual / (double)degree, pushed_this_round(),
                   found);
    }
}

static void
iterate(unsigned thread)
{
    do {
        visit_all(thread, absorb_and_spread);
    } while (next_round(thread));
}

static bool
consistent(void)
{
    double *residuals = pushed_last_round(), *left_over = pushed_this_round();
    const bool listed = all_listed(residuals);
    for (uint64_t v = 0; v < graph.vertices; v++)
        residuals[v] += left_over[v];
    return listed && balanced(ranks, residuals, left_over);
}

int
main(int argc, char **argv)
{
    open_graph(argc, argv);
    properties[0] = (double *)load(-1, "property", graph.vertices);
    properties[1] = (double *)load(-1, "property1", graph.vertices);
    ranks = (double *)load(-1, "ranks", graph.vertices);
    make_worklists(graph.vertices);
    for (uint64_t v = 0; v < graph.vertices; v++)
        pushed_last_round()[v] = 1 - ALPHA;
    list_every_vertex();

    measure(threads, iterate);

    print_rounds();
    return verdict(consistent());
}
