/* The helpers that our workloads and checks share. common.h describes each. */

#include "common.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void
die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

uint64_t
argument(int argc, char **argv, int index)
{
    char *end = NULL;
    uint64_t value = index < argc ? strtoull(argv[index], &end, 10) : 0;
    if (!end || *end || end == argv[index])
        die("%s: argument %d must be a number", argv[0], index);
    return value;
}

static uint64_t
round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

void *
named_array(const char *name, uint64_t bytes)
{
    static uint64_t next = 1UL << 44;
    static uint64_t mapped;
    const char *hugetlb = getenv("PCCSIM_HUGETLB");
    uint64_t unit = hugetlb ? strtoull(hugetlb, NULL, 10) : HUGE_PAGE;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (hugetlb)
        flags |= MAP_HUGETLB | __builtin_ctzl(unit) << MAP_HUGE_SHIFT;

    /* Arrays share 1GB pages, so part of this one may be mapped already. */
    uint64_t start = next;
    uint64_t from = mapped > start ? mapped : start / unit * unit;
    mapped = round_up(start + bytes, unit);
    if (mapped > from &&
        mmap((void *)from, mapped - from, PROT_READ | PROT_WRITE, flags, -1,
             0) == MAP_FAILED)
        die("cannot map %lu bytes for %s: %s", bytes, name, strerror(errno));
    const char *node = getenv("PCCSIM_DATA_NODE");
    if (node && mapped > from)
        bind_to_node((void *)from, mapped - from, MPOL_BIND, atoi(node));
    /* The gap keeps each array a mapping of its own. */
    next = round_up(start + bytes, HUGE_PAGE) + HUGE_PAGE;
    printf("array %s %#lx %lu\n", name, start, bytes);
    return (void *)start;
}

void
touch(void *array, uint64_t bytes)
{
    if (madvise(array, round_up(bytes, PAGE), MADV_POPULATE_WRITE))
        die("cannot fault %lu bytes in: %s", bytes, strerror(errno));
}

void
pin_to_core(unsigned core)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    if (sched_setaffinity(0, sizeof(one), &one))
        die("cannot run on core %u: %s", core, strerror(errno));
}

static pthread_barrier_t everyone;
static cpu_set_t allowed;
static unsigned thread_count;
static void (*thread_work)(unsigned thread);

void
barrier(void)
{
    if (thread_count > 1)
        pthread_barrier_wait(&everyone);
}

static void *
run_thread(void *data)
{
    unsigned thread = (uintptr_t)data;
    unsigned skip = thread % CPU_COUNT(&allowed);
    unsigned core = 0;
    while (!CPU_ISSET(core, &allowed) || skip--)
        core++;
    if (thread_count > 1)
        pin_to_core(core);

    barrier();
    if (!thread)
        m5_work_begin(0, 0);
    barrier();
    thread_work(thread);
    barrier();
    if (!thread)
        m5_work_end(0, 0);
    return NULL;
}

void
measure(unsigned threads, void (*work)(unsigned thread))
{
    pthread_t others[MAX_THREADS];
    if (threads < 1 || threads > MAX_THREADS)
        die("give 1 to %d threads", MAX_THREADS);
    thread_count = threads;
    thread_work = work;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pthread_barrier_init(&everyone, NULL, threads);
    fflush(stdout);

    for (uintptr_t i = 1; i < threads; i++) {
        if (pthread_create(&others[i], NULL, run_thread, (void *)i))
            die("cannot start a thread");
    }
    run_thread(NULL);
    for (unsigned i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
}

int
verdict(bool right)
{
    puts(right ? "answer: right" : "answer: WRONG");
    return !right;
}

void *
map_anonymous(uint64_t bytes, int protection)
{
    void *memory =
        mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        die("cannot map %lu bytes: %s", bytes, strerror(errno));
    return memory;
}

long
smaps_kb(const void *address, const char *field)
{
    char start[32];
    char line[256];
    long kb = -1;
    bool inside = false;
    int length = snprintf(start, sizeof(start), "%08lx-", (uintptr_t)address);
    FILE *smaps = fopen("/proc/self/smaps", "r");
    while (smaps && kb < 0 && fgets(line, sizeof(line), smaps)) {
        inside |= !strncmp(line, start, length);
        if (inside && !strncmp(line, field, strlen(field)))
            kb = atol(strchr(line, ':') + 1);
    }
    if (kb < 0)
        die("smaps has no %s for %p", field, address);
    fclose(smaps);
    return kb;
}

void
bind_to_node(void *address, uint64_t bytes, int mode, unsigned node)
{
    unsigned long nodes = 1UL << node;
    if (syscall(SYS_mbind, address, bytes, mode, &nodes, 64, 0))
        die("cannot bind memory to node %u: %s", node, strerror(errno));
}
