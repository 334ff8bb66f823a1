/*
 * sparse BYTES PAGES READS SEED
 *
 * A sparse heap. The first eighth is fully used; of the rest, only PAGES 4KB
 * pages in each 2MB region are. Reads go at random to the used pages.
 */

#include "common.h"

#define REGION_PAGES (HUGE_PAGE / PAGE)

static char *heap;
static uint64_t dense, used, per_region, reads, seed, wrong;

static volatile uint64_t *
used_page(uint64_t n)
{
    uint64_t rest = n - dense;
    uint64_t page = n < dense ? n
                              : dense + rest / per_region * REGION_PAGES +
                                    rest % per_region;
    return (volatile uint64_t *)(heap + page * PAGE);
}

static void
read_heap(unsigned thread)
{
    for (uint64_t left = reads; left; left--) {
        uint64_t n = random_below(&seed, used);
        wrong |= *used_page(n) ^ (n + 1);
    }
}

int
main(int argc, char **argv)
{
    uint64_t regions = argument(argc, argv, 1) / HUGE_PAGE;
    per_region = argument(argc, argv, 2);
    reads = argument(argc, argv, 3);
    seed = argument(argc, argv, 4);
    if (!regions || !per_region || per_region > REGION_PAGES)
        die("sparse: give at least 2MB, and 1 to 512 pages a region");
    heap = named_array("heap", regions * HUGE_PAGE);
    dense = regions / 8 * REGION_PAGES;
    used = dense + (regions - regions / 8) * per_region;
    for (uint64_t n = 0; n < used; n++)
        *used_page(n) = n + 1;

    measure(1, read_heap);
    return verdict(!wrong);
}
