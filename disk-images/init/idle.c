/* Detects a job that would wait for ever, and stops it with an error. */

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

/* The time that all cores have been busy, in hundredths of a second. */
static unsigned long
busy_time(void)
{
    unsigned long user = 0;
    unsigned long nice = 0;
    unsigned long system = 0;
    FILE *file = fopen("/proc/stat", "re");
    if (!file || fscanf(file, "cpu %lu %lu %lu", &user, &nice, &system) != 3)
        fail("cannot read /proc/stat");
    fclose(file);
    return user + nice + system;
}

/* The executable of one of the workloads' processes, or an empty string. */
static const char *
any_program(void)
{
    static char target[PATH_MAX];
    DIR *proc = opendir("/proc");
    for (struct dirent *child; proc && (child = readdir(proc));) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "/proc/%s/exe", child->d_name);
        if (atoi(child->d_name) >= job.workloads[0].pid &&
            readlink(path, target, sizeof(target) - 1) > 0)
            break;
    }
    if (proc)
        closedir(proc);
    return target;
}

/* Call it each time that init has heard nothing for job.idle_seconds. */
void
check_idle(void)
{
    static unsigned long busy;
    const unsigned long before = busy;
    busy = busy_time();

    bool only_daemons = !job.client;
    for (int i = 0; i < job.count; i++)
        only_daemons &= job.workloads[i].exited;
    /* An idle server still wakes for timers, so allow it 1% of the time. */
    if (only_daemons && busy - before <= (unsigned long)job.idle_seconds)
        fail("daemon: %s", any_program());
    if (busy == before)
        fail("idle: nothing has run for %d guest seconds", job.idle_seconds);
}
