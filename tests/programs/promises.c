/*
 * Uses memory in the way that its first argument names, to try one of the
 * kernel's promises. It is linked with disk-images/workloads/common.c.
 */

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define MIB (1UL << 20)

static void
wait_for(pid_t child)
{
    int status = 0;
    must(waitpid(child, &status, 0) == child && !status, "a child");
}

/* Each form is the text of an instruction whose operand is at (%rdi). */
#define SIZES(X, op, source)                                                  \
    X(op "b " source "(%%rdi)")                                               \
    X(op "w " source "(%%rdi)") X(op "q " source "(%%rdi)")
#define WITH_REGISTER(X, op) X(op " %%cl, (%%rdi)") X(op " %%r9, (%%rdi)")
#define ARITHMETIC(X, op)                                                     \
    WITH_REGISTER(X, op) SIZES(X, op, "$3, ") X(op "l $999, (%%rdi)")
#define SHIFT(X, op)                                                          \
    SIZES(X, op, "") SIZES(X, op, "$3, ") SIZES(X, op, "%%cl, ")
#define BIT(X, op) X(op " %%rcx, (%%rdi)") X(op "l $3, (%%rdi)")
#define DOUBLE_SHIFT(X, op)                                                   \
    X(op " $3, %%rax, (%%rdi)") X(op " %%cl, %%rax, (%%rdi)")

/* clang-format off */
#define UPDATES(X)                                                            \
    ARITHMETIC(X, "add") ARITHMETIC(X, "or") ARITHMETIC(X, "adc")             \
    ARITHMETIC(X, "sbb") ARITHMETIC(X, "and") ARITHMETIC(X, "sub")            \
    ARITHMETIC(X, "xor")                                                      \
    SIZES(X, "inc", "") SIZES(X, "dec", "")                                   \
    SIZES(X, "not", "") SIZES(X, "neg", "")                                   \
    SHIFT(X, "rol") SHIFT(X, "ror") SHIFT(X, "rcl") SHIFT(X, "rcr")           \
    SHIFT(X, "shl") SHIFT(X, "shr") SHIFT(X, "sar")                           \
    BIT(X, "bts") BIT(X, "btr") BIT(X, "btc")                                 \
    DOUBLE_SHIFT(X, "shld") DOUBLE_SHIFT(X, "shrd")                           \
    WITH_REGISTER(X, "xchg") WITH_REGISTER(X, "xadd")                         \
    WITH_REGISTER(X, "cmpxchg") X("cmpxchg8b (%%rdi)")                        \
    X("lock incq (%%rdi)") X("lock incq 63(%%rdi)") X("incq %%gs:(%%rdi)")
#define READS(X)                                                              \
    ARITHMETIC(X, "cmp") ARITHMETIC(X, "test") BIT(X, "bt")                   \
    SIZES(X, "mul", "") X("add (%%rdi), %%rax") X("mov (%%rdi), %%rax")       \
    X("imul (%%rdi), %%rax") X("movups (%%rdi), %%xmm0")                      \
    X("lea -128(%%rsp), %%rsp; pushq (%%rdi); lea 136(%%rsp), %%rsp")
/* clang-format on */

#define TOUCH(text)                                                           \
    must(mmap(region, HUGE_PAGE, READ_WRITE,                                  \
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == region,      \
         "mmap");                                                             \
    getrusage(RUSAGE_SELF, &before);                                          \
    __asm__ volatile("mov $1, %%ecx; " text                                   \
                     :                                                        \
                     : "D"(region)                                            \
                     : "rax", "rcx", "rdx", "r9", "xmm0", "cc", "memory");    \
    getrusage(RUSAGE_SELF, &after);                                           \
    printf("%s %ld %ld %s\n", kind, after.ru_minflt - before.ru_minflt,       \
           smaps_kb(region, "Anonymous:") / 4, text);

/* Prints the faults of each instruction's first touch, and the pages it got.
 */
static void
first_touches(void)
{
    char *region = (char *)(1UL << 32);
    struct rusage before;
    struct rusage after;
    const char *kind = "store";
    TOUCH("movq $1, (%%rdi)")
    kind = "update";
    UPDATES(TOUCH)
    kind = "read";
    READS(TOUCH)
}

enum { MOVED = 2, FAULTED = 256 };
static char *moved, *faulted;
static volatile bool moving = true;

static void
move_or_fault(unsigned thread)
{
    for (int node = 1, turn = 0; !thread && turn < 8; turn++, node ^= 1) {
        const unsigned long nodes = 1UL << node;
        must(!syscall(SYS_mbind, moved, MOVED * HUGE_PAGE, MPOL_BIND, &nodes,
                      64, MPOL_MF_MOVE | MPOL_MF_STRICT),
             "mbind");
    }
    if (!thread)
        moving = false;
    for (int i = 0; moving && i < FAULTED; i++) {
        faulted[i * HUGE_PAGE] = 1;
        usleep(50);
    }
}

/* One thread moves huge pages between nodes, while another asks for more. */
static void
migrate(void)
{
    moved = named_array("moved", MOVED * HUGE_PAGE);
    faulted = named_array("faulted", FAULTED * HUGE_PAGE);
    touch(moved, MOVED * HUGE_PAGE);
    measure(2, move_or_fault);
}

static void
fault_apart(unsigned thread)
{
    touch(faulted + thread * HUGE_PAGE, HUGE_PAGE);
}

/* Four threads fault at once. */
static void
race(void)
{
    faulted = named_array("faulted", 4 * HUGE_PAGE);
    measure(4, fault_apart);
}

/* Reads enough for a policy to promote it all, and checks what it reads. */
static void
read_often(const volatile char *heap, uint64_t bytes, uint64_t stride)
{
    for (int pass = 0; pass < 40; pass++) {
        for (uint64_t at = 0; at < bytes; at += stride)
            must(heap[at] == 1, "reading the heap");
    }
}

/* With 4KB pages this takes under 64MiB. With huge pages it takes 112MiB. */
static void
fit(const char *how)
{
    const uint64_t bytes = 56 * MIB;
    const uint64_t stride = 8 * PAGE;
    char *heap = named_array("heap", bytes);
    if (strstr(how, "shared")) {
        must(mmap(heap, bytes, READ_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == heap,
             "mmap");
    }
    must(!strstr(how, "early") || !mlock2(heap, bytes, MLOCK_ONFAULT),
         "mlock");
    for (uint64_t at = 0; at < bytes; at += stride)
        heap[at] = 1;
    read_often(heap, bytes, stride);
    must(!strstr(how, "late") || !mlock2(heap, bytes, MLOCK_ONFAULT), "mlock");
    const pid_t child = strstr(how, "fork") ? fork() : 0;
    if (child)
        return wait_for(child);
    char *dense = named_array("dense", bytes);
    for (uint64_t at = 0; at < bytes; at += PAGE)
        dense[at] = 1;
    for (uint64_t at = 0; at < bytes; at += PAGE)
        must(heap[at] == !(at % stride), "reading the heap");
}

/* A child writes a little of each region that it shares, and reads the rest.
 */
static void
share_data(void)
{
    const uint64_t bytes = 32 * MIB;
    char *heap = named_array("heap", bytes);
    for (uint64_t at = 0; at < bytes; at += PAGE)
        heap[at] = 1;
    const pid_t child = fork();
    if (child)
        return wait_for(child);
    for (uint64_t at = 0; at < bytes; at += HUGE_PAGE)
        heap[at + 1] = 1;
    read_often(heap, bytes, PAGE);
    char *dense = named_array("dense", bytes);
    for (uint64_t at = 0; at < bytes; at += PAGE)
        dense[at] = 1;
}

static void
lock_all(void)
{
    char *array = named_array("locked", 2 * HUGE_PAGE);
    must(!mlock(array, 2 * HUGE_PAGE), "mlock");
    printf("locked_kb %ld\n", smaps_kb(array, "Locked:"));
}

static long
vmstat(const char *name)
{
    char found[64];
    long value = -1;
    FILE *file = fopen("/proc/vmstat", "r");
    while (fscanf(file, "%63s %ld", found, &value) == 2 && strcmp(found, name))
        ;
    fclose(file);
    return value;
}

/* Prints the most pages that any child had left in use, once it had ended. */
static void
end_children(void)
{
    long most = 0;
    pin_to_core(0);
    for (int i = 0; i < 6; i++) {
        const long before = vmstat("nr_anon_pages");
        const pid_t child = fork();
        if (!child) {
            volatile char *memory = named_array("child", 8 * HUGE_PAGE);
            for (uint64_t at = 0; at < 8 * HUGE_PAGE; at += PAGE)
                memory[at] = 1;
            for (int read = 0; read < 5000 * (i + 1); read++)
                (void)memory[read * PAGE % (8 * HUGE_PAGE)];
            _exit(0);
        }
        wait_for(child);
        const long left = vmstat("nr_anon_pages") - before;
        most = left > most ? left : most;
    }
    printf("pages_left %ld\n", most);
}

int
main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "touch"))
        first_touches();
    else if (!strcmp(mode, "migrate"))
        migrate();
    else if (!strcmp(mode, "race"))
        race();
    else if (!strcmp(mode, "fit") && argc > 2)
        fit(argv[2]);
    else if (!strcmp(mode, "share"))
        share_data();
    else if (!strcmp(mode, "lock"))
        lock_all();
    else if (!strcmp(mode, "exit"))
        end_children();
    else
        return 2;
    return 0;
}
