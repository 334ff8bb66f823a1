/*
 * mixed SEED
 *
 * Two threads update private, shared, locked and malloc's memory at random.
 * Between passes they move, split, discard and fork it. Every word that they
 * read is checked. It is linked with disk-images/workloads/common.c.
 */

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define REGION_PAGES (HUGE_PAGE / PAGE)

/* Each thread has so many regions of each kind. Only the locked are sparse. */
enum { PRIVATE = 3, SHARED = 1, LOCKED = 1, ALLOCATED = 1 };
enum { REGIONS = PRIVATE + SHARED + LOCKED + ALLOCATED, THREADS = 2 };
enum { MOVE, SPLIT, DISCARD, FORK, REMAP, ACTIONS };
enum { UPDATES = 4000 };

static struct worker
{
    uint64_t state;
    char *regions[REGIONS];
    char *spare;
    uint16_t counts[REGIONS][REGION_PAGES];
} workers[THREADS];

static unsigned
stride(unsigned region)
{
    return region == PRIVATE + SHARED ? 8 : 1;
}

/* Each page of a region has its counter at another offset. */
static uint64_t *
counter(struct worker *w, unsigned region, unsigned page)
{
    return (uint64_t *)(w->regions[region] + page * PAGE) + page;
}

static void
check(struct worker *w, unsigned region, unsigned page)
{
    const uint64_t *word = counter(w, region, page);
    if (*word != w->counts[region][page] || word[page ? -1 : 1])
        die("mixed: %p holds %lu, not %u, or its neighbour is not zero",
            (void *)word, *word, w->counts[region][page]);
}

static void
update(struct worker *w, unsigned region, unsigned page)
{
    __asm__ volatile("incq %0" : "+m"(*counter(w, region, page)));
    w->counts[region][page]++;
    check(w, region, page);
}

static void
check_all(struct worker *w)
{
    for (unsigned region = 0; region < REGIONS; region++) {
        for (unsigned page = 0; page < REGION_PAGES; page += stride(region))
            check(w, region, page);
    }
}

static void
fork_and_write(struct worker *w, unsigned region)
{
    const pid_t child = fork();
    if (!child) {
        update(w, region, 1);
        check_all(w);
        _exit(0);
    }
    update(w, region, 2);
    int status = 0;
    must(waitpid(child, &status, 0) == child && !status, "a child");
}

static void
act(struct worker *w, unsigned action)
{
    const unsigned region = random_below(&w->state, PRIVATE);
    char *start = w->regions[region];
    void *pages[] = {start, w->regions[PRIVATE]};
    const int node = (int)random_below(&w->state, 2);
    const int nodes[] = {node, node};
    int status[2];
    switch (action) {
    case MOVE: /* It is refused if there is no such node. */
        syscall(SYS_move_pages, 0, 2, pages, nodes, status, MPOL_MF_MOVE);
        break;
    case SPLIT:
        must(!mprotect(start, PAGE, PROT_READ) &&
                 !mprotect(start, PAGE, READ_WRITE),
             "mprotect");
        break;
    case DISCARD:
        must(!madvise(start, 16 * PAGE, MADV_DONTNEED), "madvise");
        memset(w->counts[region], 0, 16 * sizeof(**w->counts));
        break;
    case FORK:
        fork_and_write(w, region);
        break;
    default:
        must(mremap(start, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
                    w->spare) == w->spare,
             "mremap");
        w->regions[region] = w->spare;
        w->spare = start;
    }
}

static void
work(unsigned thread)
{
    struct worker *w = &workers[thread];
    const unsigned first = random_below(&w->state, ACTIONS);
    for (unsigned step = 0; step <= ACTIONS; step++) {
        for (int i = 0; i < UPDATES; i++) {
            const unsigned region = random_below(&w->state, REGIONS);
            const unsigned page = random_below(&w->state, REGION_PAGES);
            update(w, region, page / stride(region) * stride(region));
        }
        if (step < ACTIONS)
            act(w, (first + step) % ACTIONS);
    }
}

static void
prepare(struct worker *w)
{
    char **next = w->regions;
    char *private = named_array("private", (PRIVATE + 1) * HUGE_PAGE);
    w->spare = private + PRIVATE * HUGE_PAGE;
    for (int i = 0; i < PRIVATE; i++)
        *next++ = private + i * HUGE_PAGE;
    *next = mmap(named_array("shared", HUGE_PAGE), HUGE_PAGE, READ_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    must(*next++ != MAP_FAILED, "mmap");
    *next = named_array("locked", HUGE_PAGE);
    must(!mlock2(*next++, HUGE_PAGE, MLOCK_ONFAULT), "mlock");
    *next = calloc(1, HUGE_PAGE);
    must(*next, "calloc");
    for (unsigned region = 0; region < REGIONS; region++) {
        for (unsigned page = 0; page < REGION_PAGES; page += stride(region))
            update(w, region, page);
    }
}

int
main(int argc, char **argv)
{
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i].state = argument(argc, argv, 1) * THREADS + i;
        prepare(&workers[i]);
    }
    measure(THREADS, work);
    for (unsigned i = 0; i < THREADS; i++)
        check_all(&workers[i]);
    return verdict(true);
}
