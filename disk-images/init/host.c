/*
 * Sends status lines and files to the host through /host/out, and commands to
 * the kernel through /dev/pccsim.
 */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"

static int
open_output(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/host/out/%s", name);
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

/* dprintf() cannot be used, because it seeks and /dev/kmsg refuses that. */
void
tell_console(const char *text)
{
    char line[256];
    snprintf(line, sizeof(line), "<2>init: %.200s\n", text);
    int log = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
    if (write(log, line, strlen(line)) < 0)
        exit(1);
    close(log);
}

static void
add_status(const char *prefix, const char *format, va_list arguments)
{
    char line[1024];
    vsnprintf(line, sizeof(line), format, arguments);
    int out = open_output("status");
    /* If the host's files cannot be reached, the console still can. */
    if (out < 0 || dprintf(out, "%s%s\n", prefix, line) < 0)
        tell_console(line);
    close(out);
}

void
tell_host(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_status("", format, arguments);
    va_end(arguments);
}

void
fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_status("error ", format, arguments);
    va_end(arguments);
    finish();
}

void
control(const char *verb, unsigned long value)
{
    char line[48];
    int length = snprintf(line, sizeof(line), "%s %lu", verb, value);
    /* When init exits the kernel panics, and the host is told of a panic. */
    if (write(job.control, line, length) != length)
        exit(1);
}

void
finish(void)
{
    char calls[512] = "";
    int list = open("/sys/kernel/mm/pcc/missing_calls", O_RDONLY | O_CLOEXEC);
    if (list >= 0 && read(list, calls, sizeof(calls) - 1) > 0)
        tell_host("missing %s", calls);
    control("exit", PCC_EXIT_DONE);
    for (;;)
        pause();
}

static void
copy(int out, int in, const char *path)
{
    static char buffer[1 << 17];
    for (ssize_t got; (got = read(in, buffer, sizeof(buffer))) > 0;) {
        if (write(out, buffer, got) != got)
            fail("cannot copy %s to the host: %s", path, strerror(errno));
    }
    close(in);
}

static void
copy_as(int out, const char *path, const char *heading)
{
    int in = open(path, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return;
    dprintf(out, "\n@@ %s\n", heading);
    copy(out, in, path);
}

static void
copy_file(int out, const char *path)
{
    copy_as(out, path, path);
}

static void
copy_folder(int out, const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *child; (child = readdir(folder));) {
        char name[PATH_MAX];
        snprintf(name, sizeof(name), "%s%s", path, child->d_name);
        if (child->d_type == DT_REG)
            copy_file(out, name);
    }
    closedir(folder);
}

/*
 * Appends the current contents of files to /host/out/NAME, each after a line
 * "@@ PATH". A path that ends in a slash stands for all the files of a folder.
 * A relative path stands for that file in /proc for each workload's held
 * thread.
 */
void
take_reading(const char *name, char **paths)
{
    int out = open_output(name);
    if (out < 0)
        fail("cannot create %s on the host: %s", name, strerror(errno));
    for (; *paths; paths++) {
        if (**paths != '/') {
            for (int i = 0; i < job.count; i++) {
                char path[PATH_MAX];
                char heading[PATH_MAX];
                snprintf(path, sizeof(path), "/proc/%d/%s",
                         job.workloads[i].held, *paths);
                snprintf(heading, sizeof(heading), "/proc/%d/%s",
                         job.workloads[i].marking_pid, *paths);
                copy_as(out, path, heading);
            }
        } else if ((*paths)[strlen(*paths) - 1] == '/') {
            copy_folder(out, *paths);
        } else {
            copy_file(out, *paths);
        }
    }
    close(out);
}

/* Copies a file to /host/out/NAME, if there is such a file. */
void
keep(const char *name, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return;
    int in = open(path, O_RDONLY | O_CLOEXEC);
    int out = open_output(name);
    if (in < 0 || out < 0)
        fail("cannot copy %s to the host: %s", path, strerror(errno));
    copy(out, in, path);
    close(out);
}

static int
keep_change(const char *path, const struct stat *status, int type,
            struct FTW *place)
{
    static int count;
    if (S_ISREG(status->st_mode)) {
        char name[32];
        snprintf(name, sizeof(name), "changed.%d", count++);
        keep(name, path);
        tell_host("changed %s %s", name, path + sizeof(CHANGES));
    }
    return 0;
}

/* Copies each file that has been written in the overlay of that name. */
void
keep_changes(const char *name)
{
    char folder[64];
    snprintf(folder, sizeof(folder), CHANGES "/%s", name);
    if (nftw(folder, keep_change, 16, FTW_PHYS))
        fail("cannot list %s: %s", folder, strerror(errno));
}
