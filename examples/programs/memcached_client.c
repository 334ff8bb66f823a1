/*
 * memcached_client KEYS REQUESTS
 *
 * Fills the memcached on this computer, and then asks it for 50 random keys at
 * a time. Each of those requests has a pair of work markers round it.
 */

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "m5ops.h"
#include "splitmix.h"

#define PORT 11211
#define KEYS_A_REQUEST 50
#define VALUE_BYTES 400

static FILE *requests, *replies;

/* Sends what has been written, and counts the values in the reply. */
static long
exchange(void)
{
    char line[VALUE_BYTES + 64];
    long values = 0;
    fflush(requests);
    while (fgets(line, sizeof(line), replies)) {
        if (!strcmp(line, "END\r\n"))
            return values;
        values += !strncmp(line, "VALUE", 5);
    }
    errx(1, "the server hung up");
}

int
main(int argc, char **argv)
{
    static char buffer[1 << 16], value[VALUE_BYTES + 1];
    const long keys = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (keys < 1)
        errx(1, "give the number of keys, and the number of requests");
    const struct sockaddr_in server = {
        AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    const int link = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(link, (const struct sockaddr *)&server, sizeof(server)))
        err(1, "cannot reach memcached");
    requests = fdopen(link, "w");
    replies = fdopen(link, "r");
    setvbuf(requests, buffer, _IOFBF, sizeof(buffer));

    memset(value, 'v', VALUE_BYTES);
    for (long key = 0; key < keys; key++) {
        fprintf(requests, "set k%ld 0 0 %d noreply\r\n%s\r\n", key,
                VALUE_BYTES, value);
    }
    fputs("get none\r\n", requests);
    exchange();

    uint64_t seed = 1;
    long found = 0;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        fputs("get", requests);
        for (int i = 0; i < KEYS_A_REQUEST; i++)
            fprintf(requests, " k%lu", random_below(&seed, keys));
        fputs("\r\n", requests);
        m5_work_begin(0, 0);
        found += exchange();
        m5_work_end(0, 0);
    }
    printf("%ld values\n", found);
    return 0;
}
