/*
 * uneven faults|copies|forks
 *
 * Programs whose time goes to the kernel or to string instructions, in bursts.
 * They test sampling where it is hardest.
 */

#include <string.h>
#include <sys/mman.h>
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

int
main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    if (!strcmp(name, "faults")) {
        measure(1, faults);
        return verdict(right);
    }
    if (strcmp(name, "copies") != 0 && strcmp(name, "forks") != 0)
        die("give faults, copies or forks");
    const bool forking = !strcmp(name, "forks");
    const uint64_t bytes = (forking ? 4 : 16) * MIB;
    table = named_array("table", bytes);
    touch(table, bytes);
    measure(1, forking ? forks : copies);
    return verdict(right);
}
