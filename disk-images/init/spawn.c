/*
 * Starts programs: each workload and any client, bound to cores and nodes as
 * numactl would bind it, and the fragmenter.
 */

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

enum { CORES, MEMORY_MODE, NODES, FOLDER, INPUT, PROGRAM, ENV_COUNT, ENV };

static void
redirect(int descriptor, const char *path, int flags)
{
    /* To pccfs, the sticky bit means that a file is a stream. */
    int file = open(path, flags, S_ISVTX | 0666);
    if (file < 0 || dup2(file, descriptor) < 0)
        fail("cannot open %s: %s", path, strerror(errno));
    if (file != descriptor)
        close(file);
}

static void
redirect_output(int descriptor, const char *name, int index)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/host/out/%s.%d", name, index);
    redirect(descriptor, path, O_WRONLY | O_CREAT | O_APPEND);
}

static void
bind_self(char **arguments)
{
    unsigned long cores = strtoul(arguments[CORES], NULL, 10);
    unsigned long nodes = strtoul(arguments[NODES], NULL, 10);
    const char *name = arguments[MEMORY_MODE];
    int mode = !strcmp(name, "interleave")  ? MPOL_INTERLEAVE
               : !strcmp(name, "preferred") ? MPOL_PREFERRED
                                            : MPOL_BIND;
    if (syscall(SYS_sched_setaffinity, 0, sizeof(cores), &cores) ||
        (nodes && syscall(SYS_set_mempolicy, mode, &nodes, 64)))
        fail("cannot bind the workload: %s", strerror(errno));
}

/*
 * Arguments: a mask of cores, a memory mode, a mask of nodes (0 for no
 * policy), the working folder, standard input, the program, a count of
 * environment entries, those entries, and then argv. If the input is the
 * serial port, the output goes there too.
 */
void
spawn(char **arguments)
{
    const bool is_client = job.next.is_client;
    if (job.count == PCC_MAX_WORKLOADS && !is_client)
        fail("a job can start at most %d workloads", PCC_MAX_WORKLOADS);
    const int index = job.count;
    pid_t pid = fork();
    if (pid < 0)
        fail("cannot fork: %s", strerror(errno));
    if (pid) {
        if (is_client)
            job.client = pid;
        else
            job.workloads[job.count++] =
                (struct workload){.pid = pid,
                                  .marking_pid = pid,
                                  .held = pid,
                                  .status = job.next.status};
        job.next = (struct launch){0};
        return;
    }

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_THP_DISABLE, is_client, 0, 0, 0);
    bind_self(arguments);
    if (chdir(arguments[FOLDER]))
        fail("cannot enter %s: %s", arguments[FOLDER], strerror(errno));
    if (!strcmp(arguments[INPUT], "/dev/ttyS0")) {
        for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
            redirect(descriptor, arguments[INPUT], O_RDWR);
    } else {
        redirect(STDIN_FILENO, arguments[INPUT], O_RDONLY);
        redirect_output(STDOUT_FILENO, "stdout", index);
        redirect_output(STDERR_FILENO, "stderr", index);
    }

    /* Moving the entries down over their count makes room for a final NULL. */
    int entries = atoi(arguments[ENV_COUNT]);
    char **environment = arguments + ENV_COUNT;
    memmove(environment, arguments + ENV, entries * sizeof(*arguments));
    environment[entries] = NULL;

    if (is_client)
        wait_for_server();
    else
        control("workload", index + 1);
    umask(022);
    const struct launch *own = &job.next;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        if (own->limited >> resource & 1 &&
            setrlimit(resource, &own->limits[resource]))
            fail("cannot set resource limit %d: %s", resource,
                 strerror(errno));
    }
    /* The saved ID stays root until exec, so a failure can be reported. */
    if (own->user && (setgroups(0, NULL) || setgid(own->group) ||
                      setresuid(own->user, own->user, 0)))
        fail("cannot become user %u: %s", own->user, strerror(errno));
    if (job.whole_program && !is_client)
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    environ = environment;
    execvp(arguments[PROGRAM], arguments + ENV + entries);
    const char *cause = strerror(errno);
    if (seteuid(0))
        _exit(EXIT_FAILURE);
    fail("cannot run %s: %s", arguments[PROGRAM], cause);
}

/* Returns once the program has done its work and has stopped itself. */
void
run_fragmenter(char **arguments)
{
    const pid_t pid = fork();
    if (!pid) {
        redirect(STDOUT_FILENO, "/host/out/fragmenter",
                 O_WRONLY | O_CREAT | O_APPEND);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        execv(arguments[0], arguments);
        fail("cannot run the fragmenter: %s", strerror(errno));
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, WUNTRACED) != pid)
        fail("cannot run the fragmenter: %s", strerror(errno));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        fail("memory: the fragmenter ran out");
    if (!WIFSTOPPED(status))
        fail("the fragmenter failed; see guest/out/fragmenter");
}
