/*
 * placement plain|disable|cpuset READS
 *
 * On a machine of two nodes, makes several kinds of region hot, and then
 * prints "NAME HUGE_KB NODE" for each. "disable" sets PR_SET_THP_DISABLE
 * first; "cpuset" joins a cpuset that allows only node 1.
 */

#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

enum { LOCAL, REMOTE, BOUND, MISPLACED, NOHUGEPAGE, KINDS };

static const char *const names[KINDS] = {"local", "remote", "bound",
                                         "misplaced", "nohugepage"};
static char *regions[KINDS];
static uint64_t reads;

static void
write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file))
        die("placement: cannot write %s", path);
}

static void
join_cpuset(void)
{
    if (mount("none", "/sys/fs/cgroup", "cgroup2", 0, NULL) ||
        mkdir("/sys/fs/cgroup/far", 0755))
        die("placement: cannot make a cgroup");
    write_text("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset");
    write_text("/sys/fs/cgroup/far/cpuset.mems", "1");
    write_text("/sys/fs/cgroup/far/cgroup.procs", "0");
}

static void
read_regions(unsigned thread)
{
    uint64_t state = 1;
    for (uint64_t left = reads; left; left--) {
        const volatile char *region = regions[left % KINDS];
        (void)region[random_below(&state, HUGE_PAGE)];
    }
}

int
main(int argc, char **argv)
{
    reads = argument(argc, argv, 2);
    pin_to_core(0);
    for (int kind = 0; kind < KINDS; kind++)
        regions[kind] = named_array(names[kind], HUGE_PAGE);
    bind_to_node(regions[REMOTE], HUGE_PAGE, MPOL_PREFERRED, 1);
    bind_to_node(regions[BOUND], HUGE_PAGE, MPOL_BIND, 1);
    madvise(regions[NOHUGEPAGE], HUGE_PAGE, MADV_NOHUGEPAGE);
    if (!strcmp(argv[1], "disable"))
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (!strcmp(argv[1], "cpuset"))
        join_cpuset();
    for (int kind = 0; kind < KINDS; kind++)
        touch(regions[kind], HUGE_PAGE);
    bind_to_node(regions[MISPLACED], HUGE_PAGE, MPOL_BIND, 1);

    measure(1, read_regions);

    for (int kind = 0; kind < KINDS; kind++) {
        int node = -1;
        syscall(SYS_get_mempolicy, &node, NULL, 0, regions[kind],
                MPOL_F_NODE | MPOL_F_ADDR);
        printf("%s %ld %d\n", names[kind],
               smaps_kb(regions[kind], "AnonHugePages"), node);
    }
    return 0;
}
