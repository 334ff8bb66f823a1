/*
 * stress STEPS REGIONS OOM_EVERY SEED PAUSE_US
 *
 * Four threads keep counters in regions that they all share, while each also
 * collapses, splits, protects, unmaps, moves and forks at random. A lost
 * shootdown or a bad copy shows as a wrong counter, or as a word that should
 * be zero. If OOM_EVERY is not 0, a child exhausts memory every so many steps.
 * Pauses between passes give a policy a larger share of the run.
 */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define THREADS 4
#define MAX_REGIONS 64
#define SLOTS 8 /* pages in use in each region */
#define READ_WRITE (PROT_READ | PROT_WRITE)

enum { COLLAPSE, SPLIT, PROTECT, UNMAP, MOVE, FORK, EXEC, MIGRATE, ACTIONS };

struct worker
{
    unsigned index;
    uint64_t state;
    char *own;   /* a region that only this thread uses */
    char *spare; /* where it moves to next */
    uint64_t own_value;
    uint64_t expected[MAX_REGIONS];
};

static struct worker workers[THREADS];
static char *shared;
static uint64_t steps, regions, oom_every, pause_us, cores;

static volatile uint64_t *
slot(char *region, unsigned page, unsigned thread)
{
    return (uint64_t *)(region + page * (HUGE_PAGE / SLOTS)) + 8UL * thread;
}

/* Checks a thread's counters in a region, and adds `increment` to them. */
static void
advance(char *region, unsigned thread, uint64_t *expected, uint64_t increment)
{
    for (unsigned page = 0; page < SLOTS; page++) {
        volatile uint64_t *counter = slot(region, page, thread);
        if (*counter != *expected)
            die("stress: %p holds %lu, not %lu", (void *)counter, *counter,
                *expected);
        if (increment)
            *counter += increment;
    }
    *expected += increment;
}

static void
advance_all(struct worker *w)
{
    for (uint64_t r = 0; r < regions; r++)
        advance(shared + r * HUGE_PAGE, w->index, &w->expected[r], 1);
    advance(w->own, w->index, &w->own_value, 1);
}

/* Mapping over a range unmaps it, and leaves no hole for another thread. */
static void
replace(char *region, int protection)
{
    must(mmap(region, HUGE_PAGE, protection,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == region,
         "mmap");
}

static void
exhaust_memory(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "w");
    must(score && fputs("1000", score) >= 0 && !fclose(score),
         "oom_score_adj");
    for (;;)
        touch(map_anonymous(8 * HUGE_PAGE, READ_WRITE), 8 * HUGE_PAGE);
}

static void
run_child(struct worker *w, bool exec, bool oom)
{
    pid_t child = fork();
    must(child >= 0, "fork");
    if (!child) {
        advance_all(w);
        if (oom)
            exhaust_memory();
        if (exec)
            execl("/proc/self/exe", "stress", NULL);
        _exit(exec);
    }
    advance_all(w);
    int status = 0;
    must(waitpid(child, &status, 0) == child, "waitpid");
    if (status != (oom ? SIGKILL : 0))
        die("stress: a child ended with wait status %#x", status);
}

static void
act(struct worker *w, unsigned action)
{
    char *region = shared + random_below(&w->state, regions) * HUGE_PAGE;
    char *old = w->own;
    switch (action) {
    case COLLAPSE:
        /* It may be refused, as when a child shares the pages. */
        madvise(region, HUGE_PAGE, MADV_COLLAPSE);
        break;
    case SPLIT:
        must(!mprotect(region + PAGE, PAGE, PROT_READ) &&
                 !mprotect(region + PAGE, PAGE, READ_WRITE),
             "mprotect");
        break;
    case PROTECT:
        must(!mprotect(old, HUGE_PAGE, PROT_READ), "mprotect");
        advance(old, w->index, &w->own_value, 0);
        must(!mprotect(old, HUGE_PAGE, READ_WRITE), "mprotect");
        break;
    case UNMAP:
        must(!munmap(old, HUGE_PAGE), "munmap");
        replace(old, READ_WRITE);
        w->own_value = 0;
        break;
    case MOVE:
        w->own = mremap(old, HUGE_PAGE, HUGE_PAGE,
                        MREMAP_MAYMOVE | MREMAP_FIXED, w->spare);
        must(w->own != MAP_FAILED, "mremap");
        w->spare = old;
        break;
    case FORK:
    case EXEC:
        run_child(w, action == EXEC, false);
        break;
    default:
        pin_to_core(random_below(&w->state, cores));
    }
}

static void
work(unsigned thread)
{
    struct worker *w = &workers[thread];
    for (uint64_t step = 0; step < steps; step++) {
        for (int i = 0; i < 16; i++) {
            advance_all(w);
            if (pause_us)
                usleep(pause_us);
        }
        /* The first steps take the actions in order, so each one is run. */
        act(w, step < ACTIONS ? (step + 2UL * thread) % ACTIONS
                              : random_below(&w->state, ACTIONS));
        if (!thread && oom_every && step % oom_every == oom_every - 1)
            run_child(w, false, true);
    }
}

/* Once the counters are known to be right, every other word must be zero. */
static uint64_t
stray_bits(char *region)
{
    uint64_t bits = 0;
    for (unsigned page = 0; page < SLOTS; page++) {
        for (unsigned thread = 0; thread < THREADS; thread++)
            *slot(region, page, thread) = 0;
    }
    for (uint64_t i = 0; i < HUGE_PAGE / 8; i++)
        bits |= ((uint64_t *)region)[i];
    return bits;
}

int
main(int argc, char **argv)
{
    if (argc == 1) /* its own children exec it with no arguments */
        return 0;
    steps = argument(argc, argv, 1);
    regions = argument(argc, argv, 2);
    oom_every = argument(argc, argv, 3);
    pause_us = argument(argc, argv, 5);
    cores = sysconf(_SC_NPROCESSORS_ONLN);
    if (!regions || regions > MAX_REGIONS)
        die("stress: give 1 to %d regions", MAX_REGIONS);
    shared = named_array("shared", regions * HUGE_PAGE);
    for (unsigned i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){
            .index = i,
            .state = argument(argc, argv, 4) * THREADS + i,
            .own = named_array("own", HUGE_PAGE),
            .spare = named_array("spare", HUGE_PAGE),
        };
        advance_all(&workers[i]);
    }

    measure(THREADS, work);

    uint64_t stray = 0;
    for (unsigned i = 0; i < THREADS; i++) {
        advance_all(&workers[i]);
        stray |= stray_bits(workers[i].own);
    }
    for (uint64_t r = 0; r < regions; r++)
        stray |= stray_bits(shared + r * HUGE_PAGE);
    return verdict(!stray);
}
