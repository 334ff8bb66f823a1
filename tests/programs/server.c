/*
 * server
 * server REQUESTS THINKING [overlap | unmarked | fail | shutdown]
 *
 * With no arguments, it serves requests that each read 100 of its 4096 pages.
 * Every 500th also touches 256 new pages. With arguments it is the client,
 * which reads so many of its own pages before each request.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "m5ops.h"
#include "splitmix.h"

#define IS(word) (argc > 3 && !strcmp(argv[3], word))
#define PAGE 4096UL
#define PAGES 4096

static uint64_t state = 1;

static volatile char *
fill(uint64_t pages)
{
    volatile char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (uint64_t page = 0; page < pages; page++)
        memory[page * PAGE] = 1;
    return memory;
}

static char
read_pages(const volatile char *memory, long count)
{
    char sum = 0;
    while (count--)
        sum = (char)(sum + memory[random_below(&state, PAGES) * PAGE]);
    return sum;
}

static int
serve(int listener, const volatile char *memory)
{
    const int peer = accept(listener, NULL, NULL);
    char word = 0;
    for (int served = 1; read(peer, &word, 1) == 1; served++) {
        if (word == 'q')
            return 0;
        if (served % 500 == 0)
            munmap((void *)fill(256), 256 * PAGE);
        word = read_pages(memory, 100);
        if (write(peer, &word, 1) != 1)
            return 1;
    }
    return pause();
}

int
main(int argc, char **argv)
{
    const struct sockaddr_in address = {
        AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}};
    const int end = socket(AF_INET, SOCK_STREAM, 0);
    if (argc == 1) {
        const volatile char *memory = fill(PAGES);
        return bind(end, (const void *)&address, sizeof(address)) ||
               listen(end, 1) || serve(end, memory);
    }
    if (connect(end, (const void *)&address, sizeof(address)))
        return 2;
    const volatile char *own = atol(argv[2]) ? fill(PAGES) : NULL;
    long sum = 0;
    for (long left = atol(argv[1]); left; left--) {
        char word = 'r';
        read_pages(own, atol(argv[2]));
        for (int i = IS("unmarked"); i < 1 + IS("overlap"); i++)
            m5_work_begin(0, 0);
        if (write(end, &word, 1) != 1 || read(end, &word, 1) != 1)
            return 2;
        if (!IS("unmarked"))
            m5_work_end(0, 0);
        sum += word;
    }
    if (IS("shutdown") && (write(end, "q", 1) != 1 || read(end, &state, 1)))
        return 2;
    printf("%ld\n", sum);
    return 3 * IS("fail");
}
