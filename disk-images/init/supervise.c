/*
 * Watches the workloads, and starts and stops the region of interest (ROI).
 *
 * Each workload is held where its part of the ROI begins, until all of them
 * are there, and is held again where it ends. There are three kinds of ROI:
 *
 * - Between work markers, of which there may be several pairs. The kernel
 *   holds the thread that reaches a marker.
 * - A whole program. ptrace holds the first process after exec, and the
 *   kernel holds the last task as it exits.
 * - A number of instructions. The simulator signals a marker at each end,
 *   and the job stops at the second.
 *
 * If the workloads serve a client, the ROI begins at exec or at the first
 * marker that anyone gives, and ends when the client exits. So does the job.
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

#define MAX_PAIRS 1000

static int pairs;
static bool measuring;

static int
exit_code(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Nothing waits for a daemon that a program leaves after its markers. */
static bool
is_done(const struct workload *workload)
{
    return workload->exited && (workload->empty || workload->exited_after_end);
}

static void
begin_roi(int waiting)
{
    if (++pairs > MAX_PAIRS)
        fail("limit: a program may give at most %d pairs of work markers",
             MAX_PAIRS);
    for (int i = 0; pairs == 1 && i < job.count; i++)
        tell_host("process %d %d", i, job.workloads[i].marking_pid);
    control("stage", PCC_STAGE_LOADED);
    run_script(pairs == 1 ? "begin" : "resume");
    measuring = true;
    if (job.skip) {
        control("release", PCC_MEASURE_UNTIL_STOPPED);
    } else if (job.whole_program) {
        control("measure", PCC_MEASURE_UNTIL_STOPPED);
        for (int i = 0; i < job.count; i++)
            ptrace(PTRACE_DETACH, job.workloads[i].pid, NULL, NULL);
    } else if (job.client) {
        control("markers", 0);
        control("release", PCC_MEASURE_UNTIL_STOPPED);
    } else {
        control("release", waiting);
    }
}

static void
end_roi(void)
{
    measuring = false;
    control("measure", 0);
    run_script("end");
    if (job.roi_by_count && !job.workloads[0].empty) {
        tell_host("stopped");
        run_script("finish");
        finish();
    }
    control("release", 0);
}

/* Begins or ends the ROI if all are ready. Returns whether all are done. */
static bool
advance(void)
{
    int inside = 0;
    int done = 0;
    for (int i = 0; i < job.count; i++) {
        const struct workload *workload = &job.workloads[i];
        /* It gave no marker, so the others would wait for it for ever. */
        if (is_done(workload) && !workload->ended) {
            tell_host("unmarked");
            finish();
        }
        inside += workload->in_roi;
        done += is_done(workload);
    }
    if (measuring && !inside)
        end_roi();
    else if (!measuring && inside && inside + done == job.count)
        begin_roi(inside);
    return done == job.count && !job.client;
}

static void
handle_marker(struct workload *workload, bool is_begin, pid_t process)
{
    if (is_begin == workload->in_roi)
        fail("markers: process %d gave a work %s marker out of turn", process,
             is_begin ? "begin" : "end");
    if (!pairs && !job.roi_by_count)
        workload->marking_pid = process;
    workload->in_roi = is_begin;
    workload->ended = !is_begin;
}

static void
handle_last_task(struct workload *workload)
{
    workload->empty = true;
    const bool is_held = job.whole_program || job.client;
    if (is_held && workload->in_roi)
        handle_marker(workload, false, workload->pid);
    else if (is_held)
        control("release", 0);
}

static void
handle_first_request(bool is_begin, pid_t process)
{
    if (pairs) /* it came before markers were turned off */
        control("release", 0);
    for (int i = 0; !pairs && i < job.count; i++) {
        struct workload *workload = &job.workloads[i];
        handle_marker(workload, is_begin, is_begin ? workload->pid : process);
    }
    advance();
}

static void
handle_client_exit(int status)
{
    tell_host("client %d", exit_code(status));
    if (!status && measuring)
        end_roi();
    if (!status && pairs)
        run_script("finish");
    finish();
}

static void
handle_messages(void)
{
    char line[48];
    for (ssize_t got; (got = read(job.control, line, sizeof(line) - 1)) > 0;) {
        line[got] = '\0';
        char *rest = strchr(line, ' ');
        *rest++ = '\0';
        const long number = strtol(rest, &rest, 10);
        const pid_t thread = (pid_t)strtol(rest, &rest, 10);
        if (job.client && (!strcmp(line, "begin") || !strcmp(line, "end"))) {
            handle_first_request(!strcmp(line, "begin"), atoi(rest));
            continue;
        }
        if (!strcmp(line, "many") || number < 1)
            fail("limit: the workloads may have at most %d processes at once",
                 PCC_MAX_PROCESSES);

        struct workload *workload = &job.workloads[number - 1];
        workload->held = thread;
        if (!strcmp(line, "last"))
            handle_last_task(workload);
        else if (workload->empty) /* a marker that raced with the exit */
            control("release", 0);
        else
            handle_marker(workload, !strcmp(line, "begin"), atoi(rest));
        advance();
    }
}

static void
handle_exec(struct workload *workload)
{
    if (job.skip) {
        control("skip", job.skip);
        ptrace(PTRACE_DETACH, workload->pid, NULL, NULL);
    } else {
        workload->in_roi = true;
    }
}

static void
handle_children(int signals)
{
    struct signalfd_siginfo ignored;
    while (read(signals, &ignored, sizeof(ignored)) > 0) {
    }
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        int index = 0;
        while (index < job.count && (job.workloads[index].pid != pid ||
                                     job.workloads[index].exited))
            index++;
        if (pid == job.client) {
            handle_client_exit(status);
        } else if (index == job.count) {
            if (WIFEXITED(status) && WEXITSTATUS(status))
                tell_host("orphan %d %d", pid, WEXITSTATUS(status));
        } else if (WIFSTOPPED(status)) {
            handle_exec(&job.workloads[index]);
        } else {
            tell_host("exit %d %d", index, exit_code(status));
            if (status != W_EXITCODE(job.workloads[index].status, 0))
                finish();
            job.workloads[index].exited = true;
            job.workloads[index].exited_after_end = job.workloads[index].ended;
        }
    }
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

    const int timeout_ms = job.idle_seconds ? job.idle_seconds * 1000 : -1;
    while (!advance()) {
        if (poll(sources, 2, timeout_ms) == 0)
            check_idle();
        handle_messages();
        handle_children(sources[1].fd);
    }
}
