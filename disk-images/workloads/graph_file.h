/* Reads a graph's arrays. A program first defines NAME, for error messages. */

#ifndef PCCSIM_WORKLOADS_GRAPH_FILE_H
#define PCCSIM_WORKLOADS_GRAPH_FILE_H

#include <unistd.h>

#include "common.h"
#include "csr.h"

static void
read_all(int file, void *buffer, uint64_t bytes)
{
    for (char *to = buffer; bytes;) {
        ssize_t got = read(file, to, bytes);
        if (got <= 0)
            die(NAME ": the graph file is cut short or unreadable");
        to += got;
        bytes -= got;
    }
}

/* Maps an array and reads it from `file`. If that is -1, it stays zero. */
static uint64_t *
load(int file, const char *name, uint64_t words)
{
    uint64_t *array = named_array(name, words * 8);
    touch(array, words * 8);
    if (file >= 0)
        read_all(file, array, words * 8);
    return array;
}

#endif /* PCCSIM_WORKLOADS_GRAPH_FILE_H */
