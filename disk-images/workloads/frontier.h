/*
 * Runs a graph algorithm that visits a worklist of vertices until none is
 * left. Each pass over the worklist builds the next one, and threads share the
 * work.
 */

#ifndef PCCSIM_WORKLOADS_FRONTIER_H
#define PCCSIM_WORKLOADS_FRONTIER_H

#include <fcntl.h>
#include <string.h>

#include "graph_file.h"

#define CHUNK 64

static struct csr_header graph;
static uint64_t *offsets, *edges;
static unsigned threads;
static uint64_t most_rounds;

static struct
{
    uint64_t *current, *next;
    uint64_t size, capacity, rounds;
    /* Threads write these, so they have a cache line of their own. */
    _Alignas(64) uint64_t taken, next_size;
} frontier;

/* What one thread has found for the next round, and not yet published. */
struct found
{
    uint64_t count;
    uint64_t vertices[CHUNK];
};

/* Takes GRAPH THREADS ROUNDS. Returns the file, positioned at the weights. */
static int
open_graph(int argc, char **argv)
{
    threads = argument(argc, argv, 2);
    most_rounds = argument(argc, argv, 3);
    int file = open(argv[1], O_RDONLY);
    read_all(file, &graph, sizeof(graph));
    if (graph.magic != CSR_MAGIC || graph.source >= graph.vertices)
        die(NAME ": %s is not a pccsim graph", argv[1]);
    offsets = load(file, "offsets", graph.vertices + 1);
    edges = load(file, "edges", graph.edges);
    return file;
}

static void
make_worklists(uint64_t capacity)
{
    frontier.capacity = capacity;
    frontier.current = load(-1, "worklist0", capacity);
    frontier.next = load(-1, "worklist1", capacity);
}

static void
list_every_vertex(void)
{
    for (frontier.size = 0; frontier.size < graph.vertices; frontier.size++)
        frontier.current[frontier.size] = frontier.size;
}

static void
publish(struct found *found)
{
    uint64_t at = __atomic_fetch_add(&frontier.next_size, found->count,
                                     __ATOMIC_RELAXED);
    if (at + found->count <= frontier.capacity)
        memcpy(frontier.next + at, found->vertices, found->count * 8);
    found->count = 0;
}

static inline void
push(struct found *found, uint64_t vertex)
{
    found->vertices[found->count++] = vertex;
    if (found->count == CHUNK)
        publish(found);
}

/* Threads take chunks of the worklist, and then wait for each other. */
static inline __attribute__((always_inline)) void
visit_all(unsigned thread, void (*visit)(uint64_t vertex, struct found *))
{
    struct found found = {0};
    const uint64_t size = frontier.size;
    for (uint64_t first;
         (first = __atomic_fetch_add(&frontier.taken, CHUNK,
                                     __ATOMIC_RELAXED)) < size;) {
        for (uint64_t i = first; i < first + CHUNK && i < size; i++)
            visit(frontier.current[i], &found);
    }
    publish(&found);
    barrier();
    if (!thread)
        frontier.taken = 0;
    barrier();
}

/* Says whether there is another round to run. */
static bool
next_round(unsigned thread)
{
    if (!thread) {
        uint64_t *done = frontier.current;
        frontier.current = frontier.next;
        frontier.next = done;
        frontier.size = frontier.next_size;
        frontier.next_size = 0;
        frontier.rounds++;
        /* What overflowed was dropped, so any vertex may have work. */
        if (frontier.size > frontier.capacity)
            list_every_vertex();
    }
    barrier();
    return frontier.size && frontier.rounds < most_rounds;
}

static void
print_rounds(void)
{
    printf("%lu rounds, %s\n", frontier.rounds,
           frontier.size ? "stopped at the cap" : "converged");
}

#endif /* PCCSIM_WORKLOADS_FRONTIER_H */
