/*
 * Makes the same random updates to 16MiB of memory, which its first argument
 * says how to get, and in which process or thread.
 */

#define _GNU_SOURCE

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "m5ops.h"
#include "splitmix.h"

enum { HUGE = 2 << 20, BYTES = 8 * HUGE, PIECE = 4000, PIECES = BYTES / 4096 };
enum { UPDATES = 300000, MADVISE_COLLAPSE = 25 };

static char *pieces[PIECES];
static _Alignas(HUGE) char bss[BYTES];

static void
update(long count)
{
    uint64_t state = 1;
    unsigned long sum = 0;
    while (count--)
        sum += (unsigned char)pieces[random_below(&state, PIECES)][0]++;
    printf("sum %lu\n", sum);
    fflush(stdout);
}

static void
fill(char *memory)
{
    for (int i = 0; i < PIECES; i++) {
        pieces[i] = memory ? memory + i * 4096L : malloc(PIECE);
        pieces[i][0] = 1;
    }
}

static char *
aligned(char *memory)
{
    return memory + -(uintptr_t)memory % HUGE;
}

static char *
map(int flags, int file)
{
    char *memory = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                        flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    if (memory == MAP_FAILED)
        exit(3);
    return memory;
}

static void *
work(void *memory)
{
    fill(memory);
    update(UPDATES);
    return NULL;
}

static void
in_children(int count, char *memory)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            work(memory);
            exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void
in_parts(void)
{
    fill(map(MAP_PRIVATE, -1));
    for (int part = 1; part <= 2; part++) {
        m5_work_begin(0, 0);
        update(part * UPDATES / 3);
        m5_work_end(0, 0);
        update(UPDATES / 3);
    }
}

static void
on_stack(void)
{
    struct rlimit limit = {4L * BYTES, 4L * BYTES};
    setrlimit(RLIMIT_STACK, &limit);
    char *memory = aligned(alloca(BYTES + HUGE));
    for (long at = BYTES - 1; at >= 0; at -= 4096)
        ((volatile char *)memory)[at] = 0;
    work(memory);
}

int
main(int argc, char **argv)
{
#define IS(name) (!strcmp(argv[1], name))
    pthread_t thread;
    if (IS("mapped")) {
        work(map(MAP_PRIVATE, -1));
    } else if (IS("heap")) {
        work(NULL);
    } else if (IS("arena")) {
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    } else if (IS("stack")) {
        on_stack();
    } else if (IS("bss")) {
        work(bss);
    } else if (IS("shared")) {
        work(map(MAP_SHARED, -1));
    } else if (IS("tmpfs")) {
        int file = open("/dev/shm/table", O_RDWR | O_CREAT, 0600);
        if (ftruncate(file, BYTES))
            return 3;
        work(map(MAP_SHARED, file));
    } else if (IS("copied")) {
        char *memory = map(MAP_PRIVATE, -1);
        fill(memory);
        in_children(1, memory);
    } else if (IS("collapses")) {
        fill(map(MAP_PRIVATE, -1));
        madvise(pieces[0], BYTES, MADV_HUGEPAGE);
        madvise(pieces[0], BYTES, MADVISE_COLLAPSE);
        update(UPDATES);
    } else if (IS("opts-out")) {
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
        work(map(MAP_PRIVATE, -1));
    } else if (IS("frees")) {
        work(map(MAP_PRIVATE, -1));
        munmap(pieces[0], BYTES);
    } else if (IS("child")) {
        in_children(1, map(MAP_PRIVATE, -1));
    } else if (IS("sharers")) {
        in_children(2, map(MAP_SHARED, -1));
    } else if (IS("daemon")) {
        if (daemon(1, 1) == 0)
            work(map(MAP_PRIVATE, -1));
    } else if (IS("leaderless")) {
        pthread_create(&thread, NULL, work, map(MAP_PRIVATE, -1));
        pthread_exit(NULL);
    } else if (IS("parts")) {
        in_parts();
    } else if (IS("greedy")) {
        for (int parent = fork(); !parent;)
            fill(map(MAP_PRIVATE, -1));
        wait(NULL);
    } else if (IS("crashes")) {
        if (fork() == 0)
            abort();
        wait(NULL);
    } else if (IS("crowd")) {
        for (int i = atoi(argv[2]); i > 1; i--) {
            if (fork() == 0)
                return sleep(5);
        }
        work(map(MAP_PRIVATE, -1));
    } else if (IS("lingers")) {
        if (daemon(1, 1) == 0)
            pause();
    } else {
        return 2;
    }
    return 0;
}
