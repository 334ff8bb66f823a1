/*
 * Runs the measured region.
 *
 * Each process is held where its part of the region begins, until all are
 * there, and again where it ends. The kernel holds a process at a work marker;
 * for a whole-program region, ptrace holds it after exec and before exit.
 * A region in instructions is a whole program with markers that the simulator
 * makes up, and the job stops at the second.
 */

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"
#include "model/pcc_abi.h"

static int begun, ended, exited;

static void
resume_all(void)
{
    for (int i = 0; i < job.count; i++) {
        ptrace(ended ? PTRACE_DETACH : PTRACE_CONT, job.processes[i].pid, NULL,
               NULL);
    }
}

static void
reach_begin(struct process *process)
{
    process->begun = true;
    if (++begun < job.count)
        return;
    for (int i = 0; i < job.count; i++)
        tell_host("process %d %d", i, job.processes[i].subject);
    control("stage", PCC_STAGE_LOADED);
    run_script("begin");
    if (job.skip) {
        control("release", PCC_MEASURE_UNTIL_STOPPED);
    } else if (job.whole_program) {
        control("measure", PCC_MEASURE_UNTIL_STOPPED);
        resume_all();
    } else {
        control("release", job.count);
    }
}

static void
reach_end(struct process *process)
{
    process->ended = true;
    if (++ended < job.count)
        return;
    control("measure", 0);
    control("markers", 0);
    run_script("end");
    if (job.whole_program)
        resume_all();
    else
        control("release", 0);
}

static struct process *
find(pid_t pid)
{
    for (int i = 0; i < job.count; i++) {
        if (job.processes[i].pid == pid)
            return &job.processes[i];
    }
    return NULL;
}

static void
take_markers(void)
{
    char line[32];
    for (ssize_t got; (got = read(job.control, line, sizeof(line) - 1)) > 0;) {
        line[got] = '\0';
        bool begin = line[0] == 'b';
        pid_t pid = atoi(strchr(line, ' '));
        struct process *process =
            job.counted ? job.processes : find(getsid(pid));
        if (job.counted && process->ended)
            continue;
        if (!process || process->ended || begin == process->begun)
            fail("markers: process %d gave a work %s marker out of turn", pid,
                 begin ? "begin" : "end");
        if (!job.counted)
            process->subject = pid;
        if (begin) {
            reach_begin(process);
            continue;
        }
        reach_end(process);
        if (job.counted) {
            tell_host("stopped");
            run_script("finish");
            finish();
        }
    }
}

static void
take_stop(struct process *process, int status)
{
    long pass_on = 0;
    if (!process->traced) {
        process->traced = true;
        ptrace(PTRACE_SETOPTIONS, process->pid, NULL,
               PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC);
        if (!job.skip)
            return reach_begin(process);
        control("skip", job.skip);
    } else if (status >> 16 == PTRACE_EVENT_EXIT && process->begun) {
        return reach_end(process);
    } else if (status >> 16 == 0) {
        pass_on = WSTOPSIG(status);
    }
    ptrace(PTRACE_CONT, process->pid, NULL, pass_on);
}

static void
take_children(int signals)
{
    struct signalfd_siginfo ignored;
    while (read(signals, &ignored, sizeof(ignored)) > 0) {
    }
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct process *process = find(pid);
        if (!process)
            continue;
        if (WIFSTOPPED(status)) {
            take_stop(process, status);
            continue;
        }
        tell_host("exit %d %d", (int)(process - job.processes),
                  WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
        /* The others would wait for this one for ever. */
        if (!process->ended)
            finish();
        exited++;
    }
}

/* Clock ticks that any core has spent in user mode or the kernel. */
static unsigned long
busy_ticks(void)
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

void
supervise(void)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    struct pollfd sources[] = {
        {.fd = job.control, .events = POLLIN},
        {.fd = signalfd(-1, &children, SFD_NONBLOCK), .events = POLLIN},
    };

    const int patience = job.idle_seconds ? job.idle_seconds * 1000 : -1;
    for (unsigned long busy = 0; exited < job.count;) {
        if (poll(sources, 2, patience) == 0) {
            unsigned long before = busy;
            busy = busy_ticks();
            if (busy == before)
                fail("idle: nothing has run for %d guest seconds",
                     job.idle_seconds);
        }
        take_markers();
        take_children(sources[1].fd);
    }
}
