/*
 * giant_stress ROUNDS
 *
 * Two threads keep counters in a 1GB region, while the main thread does each
 * thing that a 1GB page must survive, in turn. Before each, it waits until the
 * region is a 1GB page again. The process then exits with the threads still
 * writing, and its parent prints the memory that has not come back.
 */

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define GIANT (1UL << 30)
#define THREADS 2
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PATIENCE 20000
/* These 2MB parts have counters. Events that lose data use the next one. */
#define PARTS 3
#define SCRATCH (100 * HUGE_PAGE)

enum {
    FORK,
    COPY_ON_WRITE,
    UNMAP_PART,
    PROTECT_PART,
    PROTECT_ALL,
    REMAP,
    REMAP_BACK,
    DISCARD,
    FREE_LAZILY,
    PIN,
    MIGRATE,
    LOOK,
    EVENTS
};

static const uint64_t parts[PARTS] = {0, 101, 511};
static char *volatile region;
static char *spare;
static pthread_rwlock_t moving =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static volatile uint64_t *
counter(unsigned part, uint64_t thread)
{
    return (uint64_t *)(region + parts[part] * HUGE_PAGE + thread * PAGE);
}

static void *
keep_counting(void *data)
{
    uint64_t thread = (uintptr_t)data;
    pin_to_core(thread % sysconf(_SC_NPROCESSORS_ONLN));
    for (uint64_t expected = 0;; usleep(200)) {
        pthread_rwlock_rdlock(&moving);
        for (int pass = 0; pass < 200; pass++, expected++) {
            for (unsigned part = 0; part < PARTS; part++) {
                if ((*counter(part, thread))++ != expected)
                    die("giant_stress: a counter lost its value");
            }
        }
        pthread_rwlock_unlock(&moving);
    }
    return NULL;
}

/* The number after `label` in a file. */
static long
number_in(const char *path, const char *label)
{
    char text[8192] = {};
    int file = open(path, O_RDONLY);
    must(read(file, text, sizeof(text) - 1) > 0 && strstr(text, label), path);
    close(file);
    return atol(strstr(text, label) + strlen(label));
}

/* Each 2MB part has its number in its last word, so none can be misplaced. */
static volatile uint64_t *
label_of(uint64_t part)
{
    return (uint64_t *)(region + (part + 1) * HUGE_PAGE) - 1;
}

static void
check_labels(void)
{
    for (uint64_t part = 0; part < GIANT / HUGE_PAGE; part++) {
        if (*label_of(part) != part)
            die("giant_stress: part %lu holds %lu", part, *label_of(part));
    }
}

static bool
is_giant(void)
{
    return number_in("/sys/kernel/mm/pcc/giant_bytes", "") > 0;
}

static void
await_promotion(void)
{
    for (int left = PATIENCE; !is_giant(); left--) {
        must(left, "waiting for a 1GB page");
        check_labels();
    }
    check_labels();
}

static void
await_child(pid_t child)
{
    int status = 0;
    must(waitpid(child, &status, 0) == child && !status, "a child");
}

static void
run_child(bool writes)
{
    pid_t child = fork();
    if (!child) {
        check_labels();
        if (writes) {
            *label_of(7) = 0;
            usleep(1000);
        }
        _exit(0);
    }
    if (writes)
        *label_of(8) = 8;
    await_child(child);
}

/* The kernel takes references to the pages, by its fast path and its slow. */
static void
pin(void)
{
    uint64_t word = 0;
    struct iovec label = {(void *)label_of(300), 8};
    int ends[2];
    must(!pipe(ends) && vmsplice(ends[1], &label, 1, 0) == 8 &&
             read(ends[0], &word, 8) == 8 && word == 300,
         "vmsplice");
    close(ends[0]);
    close(ends[1]);
    int memory = open("/proc/self/mem", O_RDONLY);
    must(pread(memory, &word, 8, (off_t)label_of(301)) == 8 && word == 301,
         "reading /proc/self/mem");
    close(memory);
}

static void
migrate(void)
{
    void *page = (void *)counter(1, 0);
    int node = 0;
    int status = 0;
    must(!syscall(SYS_move_pages, 0, 1, &page, NULL, &node, 0), "move_pages");
    node = !node;
    must(syscall(SYS_move_pages, 0, 1, &page, &node, &status, MPOL_MF_MOVE) >=
             0,
         "move_pages");
}

/* A write would crash during these, so the threads wait. */
static void
act_alone(unsigned event)
{
    char *old = region;
    pthread_rwlock_wrlock(&moving);
    if (event != PROTECT_ALL) {
        region =
            mremap(old, GIANT, GIANT, MREMAP_MAYMOVE | MREMAP_FIXED, spare);
        must(region != MAP_FAILED, "mremap");
        spare = old;
    } else {
        must(!mprotect(region, GIANT, PROT_READ), "mprotect");
        check_labels();
        must(!mprotect(region, GIANT, READ_WRITE), "mprotect");
    }
    pthread_rwlock_unlock(&moving);
}

static void
act(unsigned event)
{
    volatile char *scratch = region + SCRATCH;
    char *page = region + SCRATCH;
    *scratch = 1;
    switch (event) {
    case FORK:
    case COPY_ON_WRITE:
        run_child(event == COPY_ON_WRITE);
        break;
    case UNMAP_PART:
        must(!munmap(page, PAGE) &&
                 mmap(page, PAGE, READ_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                      0) == page &&
                 !*scratch,
             "munmap");
        break;
    case PROTECT_PART:
        must(!mprotect(page, HUGE_PAGE, PROT_READ) && *scratch &&
                 !mprotect(page, HUGE_PAGE, READ_WRITE),
             "mprotect");
        break;
    case DISCARD:
        must(!madvise(page, HUGE_PAGE, MADV_DONTNEED) && !*scratch, "madvise");
        *label_of(SCRATCH / HUGE_PAGE) = SCRATCH / HUGE_PAGE;
        break;
    case FREE_LAZILY:
        must(!madvise(page, HUGE_PAGE, MADV_FREE), "madvise");
        *label_of(SCRATCH / HUGE_PAGE) = SCRATCH / HUGE_PAGE;
        break;
    case PIN:
        pin();
        must(is_giant(), "keeping a pinned 1GB page");
        break;
    case MIGRATE:
        migrate();
        break;
    case LOOK:
        must(smaps_kb(region, "AnonHugePages") == GIANT / 1024 && is_giant(),
             "reading smaps");
        break;
    default:
        act_alone(event);
    }
}

static void
stress(uint64_t rounds)
{
    region = mmap((void *)(1UL << 45), GIANT, READ_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    spare = region + 2 * GIANT;
    for (uint64_t part = 0; part < GIANT / HUGE_PAGE; part++)
        *label_of(part) = part;
    for (uintptr_t i = 0; i < THREADS; i++) {
        pthread_t thread;
        must(!pthread_create(&thread, NULL, keep_counting, (void *)i),
             "pthread_create");
    }
    for (uint64_t step = 0; step < rounds * EVENTS; step++) {
        await_promotion();
        act(step % EVENTS);
    }
    await_promotion();
    exit(0);
}

static void
ask_kernel(const char *path)
{
    int file = open(path, O_WRONLY);
    must(write(file, "1", 1) == 1 && !close(file), path);
}

/* What a leak would add to, in kB. Freeing some of it waits for RCU. */
static long
in_use(void)
{
    usleep(200000);
    ask_kernel("/sys/kernel/mm/pcc/drain");
    ask_kernel("/proc/sys/vm/stat_refresh");
    return number_in("/proc/meminfo", "MemTotal:") -
           number_in("/proc/meminfo", "MemFree:") -
           number_in("/proc/meminfo", "Slab:");
}

int
main(int argc, char **argv)
{
    /* Linux keeps the huge zero page once a read has asked for it. */
    must(!*(volatile char *)named_array("zeros", HUGE_PAGE), "reading zeros");
    fflush(stdout);
    long before = in_use();
    pid_t child = fork();
    if (!child)
        stress(argument(argc, argv, 1));
    await_child(child);
    printf("not returned: %ld kB\n", in_use() - before);
    return verdict(!is_giant());
}
