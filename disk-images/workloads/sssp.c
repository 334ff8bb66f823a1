/*
 * sssp GRAPH THREADS ROUNDS
 *
 * The paper's shortest paths: Bellman-Ford over two worklists of five entries
 * a vertex, with no removal of duplicates.
 */

#define NAME "sssp"
#include "frontier.h"

static uint64_t *weights, *property;

static inline void
relax(uint64_t u, struct found *found)
{
    uint64_t *distances = property;
    const uint64_t *edge = edges;
    const uint64_t *weight = weights;
    const uint64_t from = distances[u];
    const bool alone = threads == 1;
    if (from == CSR_UNREACHED)
        return;
    for (uint64_t e = offsets[u], last = offsets[u + 1]; e < last; e++) {
        const uint64_t v = edge[e];
        const uint64_t through = from + weight[e];
        for (uint64_t old = distances[v]; through < old;) {
            if (alone)
                distances[v] = through;
            else if (!__atomic_compare_exchange_n(&distances[v], &old, through,
                                                  false, __ATOMIC_RELAXED,
                                                  __ATOMIC_RELAXED))
                continue;
            push(found, v);
            break;
        }
    }
}

static void
search(unsigned thread)
{
    do {
        visit_all(thread, relax);
    } while (next_round(thread));
}

/*
 * Some edge must account for each distance, and only a vertex that is still
 * on the worklist may have an edge that would shorten one. Once the worklist
 * is empty, that proves every distance.
 */
static bool
consistent(void)
{
    bool *listed = memset(frontier.next, 0, 2 * graph.vertices);
    bool *explained = listed + graph.vertices;
    bool right = property[graph.source] == 0;
    explained[graph.source] = true;
    for (uint64_t i = 0; i < frontier.size; i++)
        listed[frontier.current[i]] = true;
    for (uint64_t u = 0; u < graph.vertices; u++) {
        for (uint64_t e = offsets[u];
             property[u] != CSR_UNREACHED && e < offsets[u + 1]; e++) {
            const uint64_t through = property[u] + weights[e];
            explained[edges[e]] |= through <= property[edges[e]];
            right &= listed[u] || through >= property[edges[e]];
        }
    }
    for (uint64_t v = 0; v < graph.vertices; v++)
        right &= explained[v] || property[v] == CSR_UNREACHED;
    return right;
}

int
main(int argc, char **argv)
{
    const int file = open_graph(argc, argv);
    weights = load(file, "weights", graph.edges);
    property = load(-1, "property", graph.vertices);
    make_worklists(5 * graph.vertices);
    memset(property, 0xff, graph.vertices * 8);
    property[graph.source] = 0;
    frontier.current[frontier.size++] = graph.source;

    measure(threads, search);

    uint64_t sum = 0;
    for (uint64_t v = 0; v < graph.vertices; v++)
        sum += property[v] == CSR_UNREACHED ? 0 : property[v];
    print_rounds();
    printf("distance_sum %lu\n", sum);
    return verdict(consistent());
}
