/*
 * Checks the page faults, accessed bits and dirty bits that an x86 MMU must
 * give. Prints one "NAME VALUE" line for each finding. Run it as a whole
 * program: its work markers enclose 256 TLB misses for the host to count.
 */

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "common.h"

#define NO_FAULT (-1L)
#define PAGES 256
#define READ_WRITE (PROT_READ | PROT_WRITE)

static sigjmp_buf recovery;
static volatile long error_code;

static void
on_fault(int signal, siginfo_t *info, void *context)
{
    error_code = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR];
    siglongjmp(recovery, 1);
}

/* Prints the page-fault error code that `action` gets, or NO_FAULT. */
static void
attempt(const char *name, void (*action)(char *), char *page)
{
    error_code = NO_FAULT;
    if (!sigsetjmp(recovery, 1))
        action(page);
    printf("%s %ld\n", name, error_code);
}

static void
flush_line(char *page)
{
    __asm__ volatile("clflush %0; mfence" : "+m"(*page));
}

static void
write_line_back(char *page)
{
    __asm__ volatile("clwb %0; mfence" : "+m"(*page));
}

static void
add_one(char *page)
{
    __asm__ volatile("addb $1, %0" : "+m"(*page));
}

static void
locked_add(char *page)
{
    __asm__ volatile("lock addb $1, %0" : "+m"(*page));
}

/* The read brings the page into the unified L2 TLB for the fetch to hit. */
static void
read_then_call(char *page)
{
    (void)*(volatile char *)page;
    ((void (*)(void))page)();
}

static long
faults_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static void
check_faults(void)
{
    char *page = map_anonymous(PAGE, READ_WRITE);
    *page = (char)0xc3; /* ret */
    attempt("clflush", flush_line, page);
    attempt("execute_nx", read_then_call, page);
    mprotect(page, PAGE, PROT_READ);
    attempt("clwb_read_only", write_line_back, page);
    attempt("add_read_only", add_one, page);
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    attempt("execute", read_then_call, page);
    munmap(page, PAGE);
    attempt("add_unmapped", add_one, page);
    attempt("locked_add_unmapped", locked_add, page);

    page = map_anonymous(PAGE, READ_WRITE);
    long before = faults_so_far();
    add_one(page);
    printf("first_touch_faults %ld\n", faults_so_far() - before);
}

static void
read_pages(const volatile char *array, int pages, int step)
{
    for (int i = 0; i < pages; i += step)
        (void)array[i * PAGE];
}

static void
clear_accessed_bits(void)
{
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (!file || fputs("1", file) < 0 || fclose(file))
        die("arch: cannot write clear_refs");
}

static void
check_bits(void)
{
    char *array = named_array("bits", PAGES * PAGE);
    touch(array, PAGES * PAGE);

    clear_accessed_bits();
    printf("accessed_after_clear %ld\n", smaps_kb(array, "Referenced") / 4);
    read_pages(array, PAGES, 4);
    printf("accessed %ld\n", smaps_kb(array, "Referenced") / 4);

    /* MADV_FREE clears the dirty bits. The reads make the writes TLB hits. */
    madvise(array, PAGES * PAGE, MADV_FREE);
    read_pages(array, PAGES, 1);
    printf("dirty_after_read %ld\n", smaps_kb(array, "Private_Dirty") / 4);
    for (int i = 0; i < PAGES; i += 8)
        array[i * PAGE] = 1;
    printf("dirty %ld\n", smaps_kb(array, "Private_Dirty") / 4);

    mprotect(array, PAGES * PAGE, PROT_READ); /* which flushes the TLBs */
    m5_work_begin(0, 0);
    read_pages(array, PAGES, 1);
    m5_work_end(0, 0);
}

int
main(void)
{
    sigaction(
        SIGSEGV,
        &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
        NULL);
    check_faults();
    check_bits();
    return 0;
}
