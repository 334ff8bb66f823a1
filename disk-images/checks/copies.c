/*
 * copies ROUNDS
 *
 * Checks that accessed and dirty bits are not lost in a copy of a page table.
 * Each round frees two arrays lazily, writes half of each from the next core,
 * and has Linux reclaim them. The written half must survive. It also prints
 * the cycles that three large system calls take, with a thread on each core.
 */

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define BYTES (4 * HUGE_PAGE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static unsigned cores;
static pthread_barrier_t running;

static void *
wait_on_core(void *core)
{
    pin_to_core((uintptr_t)core);
    pthread_barrier_wait(&running);
    pause();
    return NULL;
}

static void
fill(volatile char *array, uint64_t bytes, char value)
{
    for (uint64_t at = 0; at < bytes; at += PAGE)
        array[at] = value;
}

/* Returns how many pages were discarded. */
static uint64_t
free_lazily(char *array, unsigned round)
{
    const bool forks = round % 3 == 2;
    uint64_t discarded = 0;
    fill(array, BYTES, 1);
    must(!madvise(array, BYTES, MADV_FREE), "MADV_FREE");
    pin_to_core(round % cores);
    fill(array, BYTES / 2, 2);
    /* A core on yet another node must find those bits. */
    pin_to_core((round + 1) % cores);
    if (round % 3 == 1) {
        must(!mprotect(array, BYTES, PROT_READ) &&
                 !mprotect(array, BYTES, READ_WRITE),
             "mprotect");
    } else if (forks) {
        if (!fork())
            _exit(0);
        wait(NULL);
    }
    must(!madvise(array, BYTES, MADV_PAGEOUT), "MADV_PAGEOUT");
    for (uint64_t at = 0; at < BYTES; at += PAGE) {
        if (at < BYTES / 2 && array[at] != 2)
            die("copies: round %u lost the write to %p", round, array + at);
        discarded += !array[at];
    }
    return discarded;
}

static void
time_calls(void)
{
    const uint64_t bytes = 8 * BYTES;
    const uint64_t start = cycle_count();
    char *array = mmap(NULL, bytes, READ_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    const uint64_t mapped = cycle_count();
    must(array != MAP_FAILED && !mprotect(array, bytes, PROT_READ), "mmap");
    const uint64_t protected = cycle_count();
    must(!munmap(array, bytes), "munmap");
    printf("mmap %lu\nmprotect %lu\nmunmap %lu\n", mapped - start,
           protected - mapped, cycle_count() - protected);
}

int
main(int argc, char **argv)
{
    const uint64_t rounds = argument(argc, argv, 1);
    char *arrays[] = {named_array("any", BYTES), named_array("small", BYTES)};
    uint64_t discarded = 0;
    cores = sysconf(_SC_NPROCESSORS_ONLN);
    must(!madvise(arrays[1], BYTES, MADV_NOHUGEPAGE), "MADV_NOHUGEPAGE");
    pthread_barrier_init(&running, NULL, cores + 1);
    for (uintptr_t core = 0; core < cores; core++) {
        pthread_t thread;
        must(!pthread_create(&thread, NULL, wait_on_core, (void *)core),
             "pthread_create");
    }
    pthread_barrier_wait(&running);

    for (unsigned round = 0; round < rounds; round++)
        discarded +=
            free_lazily(arrays[0], round) + free_lazily(arrays[1], round);
    printf("discarded %lu\n", discarded);
    time_calls();
    return verdict(true);
}
