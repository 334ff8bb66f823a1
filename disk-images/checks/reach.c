/*
 * reach PAGE_BYTES MOST_PAGES
 *
 * Finds the data TLBs' reach by timing alone. Every virtual page aliases the
 * same memory, so each load hits the L1 cache and only translation can slow
 * it. The time of a cyclic pass grows in a straight line with the pages in it
 * until a TLB level overflows. Needs an in-order CPU model.
 */

#include <linux/memfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

static char *const base = (char *)(1UL << 45);
static uint64_t page_bytes, most;

/* The fastest of several passes, in cycles. No other memory is touched. */
static int64_t
time_pass(uint64_t pages)
{
    const uint64_t stride = page_bytes;
    uint64_t best = UINT64_MAX;
    for (int pass = 0; pass < 5; pass++) {
        const char *address = base;
        uint64_t start = cycle_count();
        for (uint64_t left = pages; left; left--)
            address += stride + *(const volatile uint64_t *)address;
        uint64_t taken = cycle_count() - start;
        best = pass >= 2 && taken < best ? taken : best;
    }
    return (int64_t)best;
}

/* The most pages for which each further page costs as much as at `from`. */
static uint64_t
plateau(uint64_t from, int64_t *cycles_each)
{
    int64_t start = time_pass(from);
    *cycles_each = time_pass(from + 1) - start;
    uint64_t low = from;
    for (uint64_t high = most; low < high;) {
        uint64_t middle = (low + high + 1) / 2;
        if (time_pass(middle) <=
            start + (int64_t)(middle - from) * *cycles_each)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void
find_reach(unsigned thread)
{
    int64_t l1_cycles;
    int64_t l2_cycles;
    uint64_t l1 = plateau(2, &l1_cycles);
    /* At twice the L1's reach, LRU makes every load miss it. */
    uint64_t l2 = 2 * l1 < most ? plateau(2 * l1, &l2_cycles) : 0;
    printf("l1_pages %lu\n", l1);
    if (l2)
        printf("l2_pages %lu\nl2_cycles %ld\n", l2, l2_cycles - l1_cycles);
}

int
main(int argc, char **argv)
{
    page_bytes = argument(argc, argv, 1);
    most = argument(argc, argv, 2);
    /* Four 4KB pages to a mapping need fewer mappings, and fit a cache set. */
    uint64_t span = page_bytes == PAGE ? 4 * PAGE : page_bytes;
    unsigned flags = page_bytes == PAGE
                         ? 0
                         : MFD_HUGETLB | __builtin_ctzl(page_bytes)
                                             << MFD_HUGE_SHIFT;
    int file = memfd_create("reach", flags);
    if (file < 0 || ftruncate(file, (off_t)span))
        die("reach: cannot create a page of %lu bytes", page_bytes);
    for (uint64_t at = 0; at < most * page_bytes; at += span) {
        if (mmap(base + at, span, PROT_READ,
                 MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_POPULATE, file,
                 0) == MAP_FAILED)
            die("reach: cannot map a page of %lu bytes", page_bytes);
    }
    measure(1, find_reach);
    return 0;
}
