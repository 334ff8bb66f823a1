/* Holds a client back until its server can be reached. */

#include <string.h>
#include <unistd.h>

#include "init.h"

#define POLL_US 10000
/* A server that has no socket may have some other way to be reached. */
#define MOST_POLLS 6000

/* Each table of sockets, and what is in the line of one that listens. */
static const char *const tables[][2] = {
    {"/proc/net/tcp", ":0000 0A "},   {"/proc/net/tcp6", ":0000 0A "},
    {"/proc/net/udp", ":0000 07 "},   {"/proc/net/udp6", ":0000 07 "},
    {"/proc/net/unix", " 00010000 "},
};

static bool
is_listening(void)
{
    bool found = false;
    for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++) {
        FILE *table = fopen(tables[i][0], "re");
        if (!table)
            fail("cannot read %s", tables[i][0]);
        for (char line[512]; fgets(line, sizeof(line), table);)
            found |= strstr(line, tables[i][1]) != NULL;
        fclose(table);
    }
    return found;
}

void
wait_for_server(void)
{
    for (int polls = 0; polls < MOST_POLLS && !is_listening(); polls++)
        usleep(POLL_US);
}
