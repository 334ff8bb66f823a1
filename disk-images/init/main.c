/* The guest's first process: it sets the system up, and runs one job. */

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <unistd.h>

#include "init.h"

struct job job;

int
main(void)
{
    mount_at("devtmpfs", "/dev");
    mount_at("proc", "/proc");
    mount_at("sysfs", "/sys");

    job.control = open("/dev/pccsim", O_RDWR | O_CLOEXEC);
    if (job.control < 0) {
        tell_console("booted, but there is no simulator to give a job");
        return reboot(RB_AUTOBOOT);
    }
    mount_at("pccfs", "/host");
    set_up_root();
    set_up_devices();

    /* Init takes no huge pages, and never waits behind a workload. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param){.sched_priority = 2});
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);

    /* Let the boot's deferred work finish before anything is measured. */
    usleep(200000);

    /* A checkpoint taken here can serve any job, since none has been read. */
    control("stage", PCC_STAGE_BOOTED);
    /* This is the same under every policy, so all get the same aged guest. */
    run_script("age");
    run_script("load");
    supervise();
    run_script("finish");
    finish();
}
