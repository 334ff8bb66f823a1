/*
 * Runs the job's scripts, which scripts/pccsim/jobs writes. A script
 * is a series of NUL-terminated words: a count, then a command of that many
 * words, and so on. Nothing is quoted or expanded.
 */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"

static void
write_file(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0 || write(file, text, strlen(text)) < 0)
        fail("cannot write '%s' to %s: %s", text, path, strerror(errno));
    close(file);
}

/* Writes the PIDs of the workloads with the given indices. */
static void
write_pids(const char *path, char **indices)
{
    char text[PCC_MAX_WORKLOADS * 12] = "\n";
    for (int i = 0, length = 0; i < PCC_MAX_WORKLOADS && indices[i]; i++) {
        length += snprintf(text + length, sizeof(text) - length, "%s%d",
                           i ? " " : "", job.workloads[atoi(indices[i])].pid);
    }
    write_file(path, text);
}

/* The kernel reports no error if it grants fewer, so read the count back. */
static void
reserve_pages(const char *path, const char *wanted)
{
    char granted[32] = "";
    write_file(path, wanted);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (read(file, granted, sizeof(granted) - 1) < 0 ||
        atol(granted) != atol(wanted))
        fail("memory: only %ld of %s hugetlb pages could be reserved",
             atol(granted), wanted);
    close(file);
}

static void
execute(char **words)
{
    /* A word that the job leaves out reads as empty. */
    const char *verb = words[0];
    const char *first = words[1] ? words[1] : "";
    const char *second = words[1] && words[2] ? words[2] : "";
    const char *third = *second && words[3] ? words[3] : "";
    if (!strcmp(verb, "write")) {
        write_file(first, second);
    } else if (!strcmp(verb, "write-pids")) {
        write_pids(first, words + 2);
    } else if (!strcmp(verb, "reserve")) {
        reserve_pages(first, second);
    } else if (!strcmp(verb, "mkdir")) {
        make_parents(first);
        mkdir(first, 0777);
    } else if (!strcmp(verb, "link")) {
        make_parents(second);
        if (symlink(first, second) && errno != EEXIST)
            fail("cannot create %s: %s", second, strerror(errno));
    } else if (!strcmp(verb, "bind")) {
        bind_read_only(first, second);
    } else if (!strcmp(verb, "overlay")) {
        overlay(first, second, third);
    } else if (!strcmp(verb, "remove")) {
        unlink(first);
    } else if (!strcmp(verb, "user")) {
        job.next.user = strtoul(first, NULL, 10);
        job.next.group = strtoul(second, NULL, 10);
    } else if (!strcmp(verb, "client")) {
        job.next.is_client = true;
        control("hold", 1);
    } else if (!strcmp(verb, "status")) {
        job.next.status = atoi(first);
    } else if (!strcmp(verb, "limit")) {
        const unsigned resource = strtoul(first, NULL, 10) % RLIM_NLIMITS;
        job.next.limited |= 1U << resource;
        job.next.limits[resource] = (struct rlimit){strtoul(second, NULL, 10),
                                                    strtoul(third, NULL, 10)};
    } else if (!strcmp(verb, "keep-changes")) {
        keep_changes(first);
    } else if (!strcmp(verb, "keep")) {
        keep(first, second);
    } else if (!strcmp(verb, "region")) {
        job.whole_program = !strcmp(first, "whole");
        job.idle_seconds = atoi(second);
        control("markers", !job.whole_program);
        control("hold", job.whole_program);
    } else if (!strcmp(verb, "count")) {
        job.roi_by_count = true;
        job.skip = strtoul(first, NULL, 10);
        control("length", strtoul(second, NULL, 10));
        control("markers", 1);
    } else if (!strcmp(verb, "mount")) {
        mount_at(first, second);
    } else if (!strcmp(verb, "image")) {
        enter_image(first, strtoul(second, NULL, 10));
    } else if (!strcmp(verb, "module")) {
        load_module(first);
    } else if (!strcmp(verb, "park")) {
        control("park", 1);
    } else if (!strcmp(verb, "spawn")) {
        spawn(words + 1);
    } else if (!strcmp(verb, "fragmenter")) {
        run_fragmenter(words + 1);
    } else if (!strcmp(verb, "snapshot")) {
        take_reading(first, words + 2);
    } else if (!strcmp(verb, "stop")) {
        finish();
    } else {
        fail("the job has an unknown command, %s", verb);
    }
}

void
run_script(const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof(path), "/host/in/job/%s", name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &status))
        fail("cannot open %s: %s", path, strerror(errno));
    char *text = calloc(status.st_size + 1, 1);
    if (!text || read(file, text, status.st_size) != status.st_size)
        fail("cannot read %s", path);
    close(file);

    const char *end = text + status.st_size;
    for (char *word = text; word < end;) {
        int count = atoi(word);
        char **words = count > 0 ? calloc(count + 2, sizeof(*words)) : NULL;
        if (!words)
            fail("%s is damaged", path);
        word += strlen(word) + 1;
        for (int i = 0; i < count; i++, word += strlen(word) + 1) {
            if (word >= end)
                fail("%s is cut short", path);
            words[i] = word;
        }
        execute(words);
        free(words);
    }
    free(text);
}
