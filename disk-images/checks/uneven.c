/*
 * uneven faults|copies|forks|workers|spins
 *
 * Programs whose time goes to the kernel or to string instructions, in bursts,
 * or to waiting for another core. They test sampling where it is hardest.
 */

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define MIB (1UL << 20)

static uint64_t *table;
static bool right = true;

static void
update(uint64_t bytes, uint64_t count, uint64_t seed)
{
    for (; count; count--)
        table[random_below(&seed, bytes / 8)]++;
}

static void
faults(unsigned thread)
{
    table = named_array("table", 32 * MIB);
    touch(table, 32 * MIB);
    update(32 * MIB, 100000, 1);
}

/* Each pass copies in the C library, with REP MOVSQ, and in the kernel. */
static void
copies(unsigned thread)
{
    const size_t piece = 64 << 10;
    int ends[2];
    if (pipe(ends))
        die("no pipe");
    for (uint64_t pass = 0; pass < 64; pass++) {
        char *from = (char *)table + pass * piece;
        char *to = from + 4 * MIB;
        size_t words = piece / 8;
        memcpy(to + 4 * MIB, from, piece);
        right &= write(ends[1], from, piece) == (ssize_t)piece &&
                 read(ends[0], to + 8 * MIB, piece) == (ssize_t)piece;
        __asm__ volatile("rep movsq"
                         : "+D"(to), "+S"(from), "+c"(words)
                         :
                         : "memory");
        update(16 * MIB, 1000, pass);
    }
}

/* The parent works between its children, so that one of them waits at times.
 */
static void
forks(unsigned thread)
{
    for (uint64_t child = 0; child < 6; child++) {
        int status = 0;
        if (!fork()) {
            update(MIB / 2, 12000, child);
            _exit(0);
        }
        right &= wait(&status) > 0 && status == 0;
        update(MIB / 2, 8000, child);
    }
}

/* Linux must place these four itself, since they are free to use any core. */
static void
workers(unsigned thread)
{
    const uint64_t all = UINT64_MAX;
    syscall(SYS_sched_setaffinity, 0, sizeof(all), &all);
    for (uint64_t child = 0; child < 4; child++) {
        if (!fork()) {
            table = map_anonymous(2 * MIB, PROT_READ | PROT_WRITE);
            update(2 * MIB, 40000 + 10000 * child, child);
            _exit(0);
        }
    }
    for (int status = 0; wait(&status) > 0;)
        right &= status == 0;
}

/*
 * Two threads take turns to have the more work, and spin at a barrier as
 * OpenMP's do. One thread's is in memory, and the other's is arithmetic.
 */
static void
spins(unsigned thread)
{
    static atomic_uint arrivals;
    volatile uint64_t sum = 0;
    for (uint64_t round = 1; round <= 20; round++) {
        const uint64_t count = (round + thread) % 2 ? 8000 : 1000;
        for (uint64_t seed = round, i = 0; thread && i < count; i++)
            sum += random_below(&seed, count);
        if (!thread)
            update(16 * MIB, count, round);
        arrivals++;
        while (arrivals < 2 * round)
            __builtin_ia32_pause();
    }
}

int
main(int argc, char **argv)
{
    static const struct
    {
        const char *name;
        void (*work)(unsigned thread);
        unsigned threads;
        uint64_t table_mib;
    } programs[] = {
        {"faults", faults, 1, 0}, {"copies", copies, 1, 16},
        {"forks", forks, 1, 4},   {"workers", workers, 1, 0},
        {"spins", spins, 2, 16},
    };
    for (size_t i = 0; i < sizeof(programs) / sizeof(*programs); i++) {
        if (argc != 2 || strcmp(argv[1], programs[i].name) != 0)
            continue;
        if (programs[i].table_mib) {
            table = named_array("table", programs[i].table_mib * MIB);
            touch(table, programs[i].table_mib * MIB);
        }
        measure(programs[i].threads, programs[i].work);
        return verdict(right);
    }
    die("give faults, copies, forks, workers or spins");
}
