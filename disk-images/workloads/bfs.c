/*
 * bfs GRAPH THREADS
 *
 * The paper's breadth-first search: top-down only, with two worklists. The
 * property array holds each vertex's depth. As in the paper, the graph is
 * touched first and then that array, both before the region of interest.
 */

#include <fcntl.h>
#include <string.h>

#define NAME "bfs"
#include "graph_file.h"

#define CHUNK 64

static struct csr_header graph;
static uint64_t *offsets, *edges, *property, *worklists[2];
static uint64_t sizes[2], taken;

static void
search_alone(unsigned thread)
{
    const uint64_t *restrict offset = offsets;
    const uint64_t *restrict edge = edges;
    uint64_t *restrict depths = property;
    for (uint64_t depth = 1, size = 1; size; depth++) {
        const uint64_t *current = worklists[(depth - 1) % 2];
        uint64_t *next = worklists[depth % 2];
        uint64_t found = 0;
        for (uint64_t i = 0; i < size; i++) {
            uint64_t last = offset[current[i] + 1];
            for (uint64_t e = offset[current[i]]; e < last; e++) {
                uint64_t v = edge[e];
                if (depths[v] == CSR_UNREACHED) {
                    depths[v] = depth;
                    next[found++] = v;
                }
            }
        }
        size = found;
    }
}

struct found
{
    uint64_t count;
    uint64_t vertices[CHUNK];
};

static void
publish(struct found *found, uint64_t depth)
{
    uint64_t at =
        __atomic_fetch_add(&sizes[depth % 2], found->count, __ATOMIC_RELAXED);
    memcpy(worklists[depth % 2] + at, found->vertices, found->count * 8);
    found->count = 0;
}

static void
expand(uint64_t u, uint64_t depth, struct found *found)
{
    const uint64_t *last = edges + offsets[u + 1];
    uint64_t *depths = property;
    for (const uint64_t *v = edges + offsets[u]; v < last; v++) {
        if (depths[*v] != CSR_UNREACHED ||
            !__sync_bool_compare_and_swap(&depths[*v], CSR_UNREACHED, depth))
            continue;
        found->vertices[found->count++] = *v;
        if (found->count == CHUNK)
            publish(found, depth);
    }
}

static void
search_together(unsigned thread)
{
    struct found found = {0};
    for (uint64_t depth = 1, size; (size = sizes[(depth - 1) % 2]); depth++) {
        for (uint64_t first; (first = __atomic_fetch_add(
                                  &taken, CHUNK, __ATOMIC_RELAXED)) < size;) {
            for (uint64_t i = first; i < first + CHUNK && i < size; i++)
                expand(worklists[(depth - 1) % 2][i], depth, &found);
        }
        publish(&found, depth);
        barrier();
        if (!thread)
            sizes[(depth - 1) % 2] = taken = 0;
        barrier();
    }
}

int
main(int argc, char **argv)
{
    unsigned threads = argument(argc, argv, 2);
    int file = open(argv[1], O_RDONLY);
    read_all(file, &graph, sizeof(graph));
    if (graph.magic != CSR_MAGIC || graph.source >= graph.vertices)
        die("bfs: %s is not a pccsim graph", argv[1]);
    offsets = load(file, "offsets", graph.vertices + 1);
    edges = load(file, "edges", graph.edges);
    property = load(-1, "property", graph.vertices);
    worklists[0] = load(-1, "worklist0", graph.vertices);
    worklists[1] = load(-1, "worklist1", graph.vertices);
    for (uint64_t v = 0; v < graph.vertices; v++)
        property[v] = CSR_UNREACHED;
    property[graph.source] = 0;
    worklists[0][sizes[0]++] = graph.source;

    measure(threads, threads == 1 ? search_alone : search_together);

    uint64_t hash = 0;
    uint64_t reached = 0;
    for (uint64_t v = 0; v < graph.vertices; v++) {
        hash = csr_hash(hash, property[v]);
        reached += property[v] != CSR_UNREACHED;
    }
    printf("reached %lu of %lu vertices over %lu edges\n", reached,
           graph.vertices, graph.edges);
    return verdict(hash == graph.depth_hash);
}
