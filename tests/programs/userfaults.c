/*
 * userfaults MEBIBYTES
 *
 * Gives userfaultfd the start of a mapping that is already in use. It checks
 * that each hole and each protected page is reported once, whatever the policy
 * promotes meanwhile, and that pages can be moved out.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "splitmix.h"

#define CHECK(what) ((what) ? 0 : (perror(#what), exit(1), 0))
#define PAGE 4096UL
#define PAGES 4096UL
#define BASE (1UL << 40)
#define FAR (1UL << 41)
#define WORD(page) (*(volatile uint64_t *)(BASE + (page)*PAGE))

/* The host's headers may be older than UFFDIO_MOVE. */
struct move
{
    uint64_t to, from, length, mode, moved;
};
#define MOVE _IOWR(UFFDIO, 5, struct move)

static int faults;
static _Atomic uint64_t filled, unprotected;

static void
map(uint64_t at, uint64_t bytes)
{
    CHECK(mmap((void *)at, bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == (void *)at);
}

static void
watch(uint64_t at, uint64_t bytes)
{
    struct uffdio_register range = {
        {at, bytes}, UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_WP};
    CHECK(!ioctl(faults, UFFDIO_REGISTER, &range));
}

static void
protect(uint64_t at, uint64_t bytes, uint64_t mode)
{
    struct uffdio_writeprotect range = {{at, bytes}, mode};
    CHECK(!ioctl(faults, UFFDIO_WRITEPROTECT, &range));
}

static void *
serve(void *unused)
{
    static uint64_t contents[PAGE / 8] __attribute__((aligned(PAGE)));
    for (struct uffd_msg fault; read(faults, &fault, sizeof(fault)) > 0;) {
        const uint64_t at = fault.arg.pagefault.address;
        if (fault.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WP) {
            unprotected++;
            protect(at, PAGE, 0);
        } else {
            struct uffdio_copy copy = {at, (uintptr_t)contents, PAGE};
            contents[0] = (at - BASE) / PAGE + 1;
            filled++;
            CHECK(!ioctl(faults, UFFDIO_COPY, &copy));
        }
    }
    return unused;
}

/* This gives the policy time, and a reason, to promote. */
static void
read_pages(uint64_t stride)
{
    uint64_t state = stride;
    for (int i = 0; i < 100000; i++) {
        const uint64_t page = random_below(&state, PAGES / stride) * stride;
        CHECK(WORD(page) == page + 1);
    }
}

int
main(int argc, char **argv)
{
    const uint64_t size = strtoul(argv[argc - 1], NULL, 10) << 20;
    struct uffdio_api api = {UFFD_API};
    pthread_t thread;
    faults = syscall(SYS_userfaultfd, 0);
    CHECK(!ioctl(faults, UFFDIO_API, &api) &&
          !pthread_create(&thread, NULL, serve, NULL));

    map(BASE, size);
    map(FAR, PAGE);
    watch(FAR, PAGE);
    WORD(1) = 42;
    struct move move = {FAR, BASE + PAGE, PAGE};
    CHECK(!ioctl(faults, MOVE, &move) && *(uint64_t *)FAR == 42 && !WORD(1));

    map(BASE, size);
    for (uint64_t page = 0; page < PAGES; page += 2)
        WORD(page) = page + 1;
    watch(BASE, size);
    struct uffdio_zeropage taken = {{BASE, PAGE}};
    CHECK(ioctl(faults, UFFDIO_ZEROPAGE, &taken) < 0 && WORD(0) == 1);
    for (uint64_t page = 1; page < PAGES; page += 2)
        CHECK(!madvise((void *)&WORD(page), PAGE, MADV_DONTNEED));
    read_pages(2);
    CHECK(filled == 0);
    read_pages(1);

    protect(BASE, PAGES * PAGE, UFFDIO_WRITEPROTECT_MODE_WP);
    read_pages(1);
    for (uint64_t page = 0; page < PAGES; page++)
        WORD(page) = 0;
    printf("%lu %lu\n", filled, unprotected);
    return 0;
}
