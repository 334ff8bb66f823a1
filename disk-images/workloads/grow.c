/*
 * grow BYTES STEP_BYTES READS SEED
 *
 * A heap that grows a step at a time, as malloc's arenas do, so that no fault
 * finds a whole untouched 1GB region. A quarter of the reads come between the
 * steps, and the rest after the last. Each reads a page of the heap at random.
 */

#include <stdlib.h>
#include <sys/mman.h>

#include "common.h"

static char *heap;
static uint64_t state, wrong;

static volatile uint64_t *
word_of(uint64_t page)
{
    /* The words are on different cache lines of their pages. */
    return (uint64_t *)(heap + page * PAGE + page % 64 * 64);
}

static void
read_heap(uint64_t pages, uint64_t reads)
{
    for (; reads; reads--) {
        uint64_t page = random_below(&state, pages);
        wrong |= *word_of(page) ^ (page + 1);
    }
}

int
main(int argc, char **argv)
{
    uint64_t pages = argument(argc, argv, 1) / PAGE;
    uint64_t step = argument(argc, argv, 2) / PAGE;
    uint64_t reads = argument(argc, argv, 3);
    uint64_t steps = (pages + step - 1) / step;
    state = argument(argc, argv, 4);

    heap = named_array("heap", pages * PAGE);
    /* Explicit huge pages cannot be divided, so with them it is all there. */
    bool in_steps = !getenv("PCCSIM_HUGETLB");
    if (in_steps && mprotect(heap, pages * PAGE, PROT_NONE))
        die("grow: cannot reserve the heap: %m");
    for (uint64_t used = 0; used < pages;) {
        uint64_t end = used + step < pages ? used + step : pages;
        if (in_steps && mprotect(heap + used * PAGE, (end - used) * PAGE,
                                 PROT_READ | PROT_WRITE))
            die("grow: cannot extend the heap: %m");
        for (; used < end; used++)
            *word_of(used) = used + 1;
        read_heap(used, reads / 4 / steps);
    }
    read_heap(pages, reads - reads / 4);
    return verdict(!wrong);
}
