/*
 * chase BYTES STEPS SEED
 *
 * Follows pointers round one random cycle of cache lines, so that no load can
 * start before the last has ended.
 */

#include "common.h"

struct node
{
    struct node *next;
    uint64_t position; /* in the cycle */
    char padding[48];
};

static struct node *nodes, *reached;
static uint64_t steps;

static void
chase(unsigned thread)
{
    struct node *at = nodes;
    for (uint64_t left = steps; left; left--)
        at = at->next;
    reached = at;
}

int
main(int argc, char **argv)
{
    const uint64_t count = argument(argc, argv, 1) / sizeof(*nodes);
    steps = argument(argc, argv, 2);
    uint64_t state = argument(argc, argv, 3);
    nodes = named_array("nodes", count * sizeof(*nodes));

    /* Each node goes in after a random earlier one, which keeps one cycle. */
    nodes[0].next = nodes;
    for (uint64_t i = 1; i < count; i++) {
        struct node *before = &nodes[random_below(&state, i)];
        nodes[i].next = before->next;
        before->next = &nodes[i];
    }

    measure(1, chase);

    uint64_t position = 0;
    for (struct node *at = nodes->next; at != nodes; at = at->next)
        at->position = ++position;
    return verdict(position == count - 1 &&
                   reached->position == steps % count);
}
