/*
 * fragmenter slab|cache|partial NODE BLOCKS TARGET SEED RESERVE ARGUMENT...
 *
 * Ages one NUMA node's memory through ordinary system calls, until TARGET of
 * its BLOCKS free 2MB blocks are broken. RESERVE is the bytes that Linux wants
 * free. The program then stops itself, and so keeps what it holds.
 *
 * slab STEPS CALM
 *     Fills memory with anonymous pages, and frees scattered ones. Each step
 *     makes empty files and unlinks half, so that the kernel's objects land in
 *     the gaps (Panwar's thesis, section 2.3.3). It ends at the target or
 * after STEPS steps. Each step from CALM on, or from when the target first
 * seems near, waits for RCU to free what it can. It prints "work NODE STEPS
 *     CALM". Given those and a TARGET of 0, it repeats that work.
 * cache FILE
 *     Reads a large file at random, so that reclaim leaves the page cache in
 *     no order.
 * partial
 *     Fills 2MB regions, and unmaps most of each (Zhu et al., ATC 2020).
 */

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define BLOCK_PAGES (HUGE_PAGE / PAGE)
/* features/fragmentation.py works out the memory that each mode keeps. */
#define KEPT_RUN (16 * PAGE)
#define LONGEST_PIECE 4 /* pages */
#define LONGEST_READ 8  /* pages */
#define GRACE_US 100000

static uint64_t node, blocks, target, state, reserve;

struct census
{
    uint64_t free;      /* blocks that are wholly free */
    uint64_t unmovable; /* blocks that hold an unmovable page */
    uint64_t apart;     /* free pages in blocks that hold no anonymous page */
};

static struct census
take_census(void)
{
    struct census found = {0};
    FILE *map = fopen("/proc/pcc_blocks", "re");
    must(map, "opening /proc/pcc_blocks");
    enum {
        BLOCK,
        NODE,
        TYPE,
        FREE,
        HUGE,
        ANONYMOUS,
        CACHE,
        UNMOVABLE,
        FIELDS
    };
    char line[128];
    must(fgets(line, sizeof(line), map), "reading /proc/pcc_blocks");
    while (fgets(line, sizeof(line), map)) {
        /* sscanf() would take most of the program's time. */
        uint64_t row[FIELDS] = {0};
        const char *at = line;
        for (int field = 0; field < FIELDS; at++) {
            if (*at == ',')
                field++;
            else
                row[field] = 10 * row[field] + (*at - '0');
        }
        if (row[NODE] != node)
            continue;
        found.free += row[FREE] == BLOCK_PAGES;
        found.unmovable += row[UNMOVABLE] > 0;
        found.apart += row[ANONYMOUS] ? 0 : row[FREE];
    }
    fclose(map);
    return found;
}

/* The node's free bytes beyond the reserve. It is negative if they are few. */
static long
spare_bytes(void)
{
    char path[64];
    long kb = 0;
    snprintf(path, sizeof(path), "/sys/devices/system/node/node%lu/meminfo",
             node);
    FILE *file = fopen(path, "re");
    must(file && fscanf(file, "%*[^\n] Node %*u MemFree: %ld", &kb) == 1,
         "reading meminfo");
    fclose(file);
    return kb * 1024 - (long)reserve;
}

static long
free_blocks_over(uint64_t wanted)
{
    return (long)take_census().free - (long)wanted;
}

static char *
map_regions(uint64_t count)
{
    char *start = map_anonymous((count + 1) * HUGE_PAGE, READ_WRITE);
    return start + -(uintptr_t)start % HUGE_PAGE;
}

/*
 * Touches memory in halves of a region, until only `wanted` blocks are free or
 * only `spare` bytes are. Returns the number of halves.
 */
static uint64_t
fill_until(char *start, uint64_t most, uint64_t wanted, long spare)
{
    uint64_t halves = 0;
    for (long left; (left = free_blocks_over(wanted)) > 0;) {
        for (; left; left--) {
            if (spare_bytes() <= spare || halves == 2 * most)
                return halves;
            touch(start + halves++ * HUGE_PAGE / 2, HUGE_PAGE / 2);
        }
    }
    return halves;
}

/* Anonymous memory, cut into pieces of random lengths. */
struct pool
{
    char *start;
    uint64_t pages;
    /* Each is a first page and a length. The first `holes` are freed. */
    uint64_t *pieces;
    uint64_t count, holes;
};

/* Frees a piece at random, or fills a freed one. */
static void
change_piece(struct pool *pool, bool fill)
{
    const uint64_t choices = fill ? pool->holes : pool->count - pool->holes;
    if (!choices)
        return;
    const uint64_t chosen =
        (fill ? 0 : pool->holes) + random_below(&state, choices);
    const uint64_t edge = fill ? --pool->holes : pool->holes++;
    const uint64_t piece = pool->pieces[chosen];
    pool->pieces[chosen] = pool->pieces[edge];
    pool->pieces[edge] = piece;
    must(!madvise(pool->start + piece / LONGEST_PIECE * PAGE,
                  (piece % LONGEST_PIECE + 1) * PAGE,
                  fill ? MADV_POPULATE_WRITE : MADV_DONTNEED),
         "madvise");
}

static struct pool
fill_memory(void)
{
    const uint64_t most = (spare_bytes() + reserve) / PAGE;
    struct pool pool = {.start = map_anonymous(most * PAGE, READ_WRITE),
                        .pieces = map_anonymous(most * 8, READ_WRITE)};
    for (long spare; (spare = spare_bytes() / (long)PAGE) > 0;) {
        const uint64_t first = pool.pages;
        if (first + spare / 2 + LONGEST_PIECE > most)
            break;
        while (pool.pages <= first + spare / 2) {
            const uint64_t more = random_below(&state, LONGEST_PIECE);
            pool.pieces[pool.count++] = pool.pages * LONGEST_PIECE + more;
            pool.pages += more + 1;
        }
        touch(pool.start + first * PAGE, (pool.pages - first) * PAGE);
    }
    return pool;
}

/* The files go in a tmpfs that only this process can reach. */
static void
enter_hidden_folder(void)
{
    must(!mkdir("/aging", 0700) &&
             !mount("tmpfs", "/aging", "tmpfs", 0, "nr_inodes=0") &&
             !chdir("/aging") && !umount2("/aging", MNT_DETACH) &&
             !rmdir("/aging"),
         "making a folder");
}

static void
churn_files(uint64_t first, uint64_t count)
{
    char name[24];
    for (uint64_t i = first; i < first + count; i++) {
        snprintf(name, sizeof(name), "%lx", i);
        must(!mknod(name, S_IFREG | 0600, 0), "making a file");
    }
    for (uint64_t i = first; i < first + count; i++) {
        snprintf(name, sizeof(name), "%lx", i);
        if (random_below(&state, 2))
            must(!unlink(name), "unlink");
    }
}

static void
churn_pages(struct pool *pool)
{
    for (uint64_t i = 0; i < blocks / 4 * 2; i++)
        change_piece(pool, i < blocks / 4);
    /* A fallback raises Linux's watermarks by about the reserve. */
    const long room = (long)(reserve * 3 / 2 + blocks * HUGE_PAGE / 32);
    while (spare_bytes() < room && pool->holes < pool->count) {
        for (int i = 0; i < 64; i++)
            change_piece(pool, false);
    }
}

static void
age_slabs(uint64_t most_steps, uint64_t calm)
{
    enter_hidden_folder();
    const uint64_t goal = take_census().unmovable + target;
    const uint64_t files = blocks / 2 + 1;
    struct pool pool = fill_memory();
    uint64_t step = 0;
    for (uint64_t next_census = 0; step < most_steps;) {
        churn_pages(&pool);
        churn_files(step * files, files);
        if (++step > calm)
            usleep(GRACE_US);
        if (!target || step < next_census)
            continue;
        const struct census now = take_census();
        if (now.unmovable >= goal && step > calm)
            break;
        if (now.unmovable >= goal) {
            calm = step;
        } else if (now.apart > 2 * BLOCK_PAGES) {
            /* Linux mixes no block while the kernel's own have room. */
            /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero) */
            next_census = step + 2 * (now.apart - 2 * BLOCK_PAGES) / files;
        }
    }
    must(!munmap(pool.start, pool.pages * PAGE) &&
             !munmap(pool.pieces, pool.count * 8),
         "munmap");
    usleep(GRACE_US);
    printf("work %lu %lu %lu\n", node, step, calm);
}

/* pccfs's read() would go round the page cache, so this maps the file. */
static void
read_at_random(int file, uint64_t pages)
{
    const uint64_t size = lseek(file, 0, SEEK_END);
    char *text = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    must(text != MAP_FAILED && !madvise(text, size, MADV_RANDOM), "mmap");
    for (uint64_t done = 0, count; done < pages; done += count) {
        count = 1 + random_below(&state, LONGEST_READ);
        char *at = text + random_below(&state, size / PAGE - count) * PAGE;
        must(!madvise(at, count * PAGE, MADV_POPULATE_READ) &&
                 !madvise(at, count * PAGE, MADV_DONTNEED),
             "reading");
    }
    must(!munmap(text, size), "munmap");
}

static void
age_cache(const char *path)
{
    const int file = open(path, O_RDONLY);
    must(file >= 0, "open");
    /* Ballast holds the blocks that are to stay whole. */
    const uint64_t most = (spare_bytes() + reserve) / HUGE_PAGE;
    char *ballast = map_regions(most);
    fill_until(ballast, most, target, (long)(2 * reserve));
    read_at_random(file, 3 * (spare_bytes() + reserve) / PAGE);
    must(!munmap(ballast, most * HUGE_PAGE), "munmap");

    for (long left;
         (left = free_blocks_over(blocks - target)) > 0 && spare_bytes() > 0;)
        read_at_random(file, left * BLOCK_PAGES / 2);
}

static void
age_partly(void)
{
    const uint64_t most = (spare_bytes() + reserve) / HUGE_PAGE;
    char *start = map_regions(most);
    uint64_t halves = fill_until(start, most, blocks - target, 0);
    /* Regions and blocks are not aligned, so each half keeps some pages. */
    for (char *half = start; halves--; half += HUGE_PAGE / 2) {
        const uint64_t runs = HUGE_PAGE / 2 / KEPT_RUN;
        const uint64_t kept = random_below(&state, runs);
        const uint64_t after = runs - kept - 1;
        must((!kept || !munmap(half, kept * KEPT_RUN)) &&
                 (!after ||
                  !munmap(half + (kept + 1) * KEPT_RUN, after * KEPT_RUN)),
             "munmap");
    }
}

int
main(int argc, char **argv)
{
    node = argument(argc, argv, 2);
    blocks = argument(argc, argv, 3);
    target = argument(argc, argv, 4);
    state = argument(argc, argv, 5) << 8 | node;
    reserve = argument(argc, argv, 6);
    const unsigned long nodes = 1UL << node;
    pin_to_core(0);
    must(!syscall(SYS_set_mempolicy, MPOL_BIND, &nodes, 64), "set_mempolicy");

    if (!strcmp(argv[1], "slab"))
        age_slabs(argument(argc, argv, 7), argument(argc, argv, 8));
    else if (!strcmp(argv[1], "cache") && argc > 7)
        age_cache(argv[7]);
    else if (!strcmp(argv[1], "partial"))
        age_partly();
    else
        die("fragmenter: give slab, cache or partial");
    fflush(stdout);
    return raise(SIGSTOP);
}
