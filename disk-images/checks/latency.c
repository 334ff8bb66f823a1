/*
 * latency NODES
 *
 * Prints the cycles that a dependent load takes from each cache and each
 * node's DRAM, for a thread on core 0. Run it with huge pages, so that walks
 * add nothing.
 */

#include <linux/mempolicy.h>

#include "common.h"

#define BYTES (8 * HUGE_PAGE)
#define SWEEP_BYTES HUGE_PAGE
#define LINES 1024
#define MAX_NODES 4

static uint64_t nodes;
static const volatile char *sweep; /* larger than an L2, smaller than an L3 */
static void **chains[MAX_NODES][LINES];

/* Not inlined, so that the loop is the same for cached and flushed lines. */
__attribute__((noinline)) static uint64_t
chase(void **line)
{
    uint64_t start = cycle_count();
    for (int i = 0; i < LINES; i++)
        line = *(void *volatile *)line;
    return cycle_count() - start;
}

static void
time_nodes(unsigned thread)
{
    void *self = &self;
    chase(&self);
    printf("l1 %.1f\n", (double)chase(&self) / LINES);
    chase(chains[0][0]);
    printf("l2 %.1f\n", (double)chase(chains[0][0]) / LINES);
    for (uint64_t at = 0; at < SWEEP_BYTES; at += 64)
        (void)sweep[at];
    printf("l3 %.1f\n", (double)chase(chains[0][0]) / LINES);
    for (unsigned node = 0; node < nodes; node++) {
        chase(chains[node][0]);
        for (int i = 0; i < LINES; i++)
            __builtin_ia32_clflush(chains[node][i]);
        __builtin_ia32_mfence();
        printf("node%u %.1f\n", node, (double)chase(chains[node][0]) / LINES);
    }
}

int
main(int argc, char **argv)
{
    nodes = argument(argc, argv, 1);
    if (nodes > MAX_NODES)
        die("latency: at most %d nodes", MAX_NODES);
    pin_to_core(0);
    void *swept = named_array("sweep", SWEEP_BYTES);
    touch(swept, SWEEP_BYTES);
    sweep = swept;
    for (unsigned node = 0; node < nodes; node++) {
        char *memory = named_array("lines", BYTES);
        bind_to_node(memory, BYTES, MPOL_BIND, node);
        /* One random line of each slice, in a random order. */
        void ***chain = chains[node];
        uint64_t state = 1;
        for (uint64_t i = 0; i < LINES; i++) {
            uint64_t slice = BYTES / LINES;
            uint64_t j = random_below(&state, i + 1);
            chain[i] = chain[j];
            chain[j] = (void **)(memory + i * slice +
                                 64 * random_below(&state, slice / 64));
        }
        for (int i = 0; i < LINES; i++)
            *chain[i] = chain[(i + 1) % LINES];
    }
    measure(1, time_nodes);
    return 0;
}
