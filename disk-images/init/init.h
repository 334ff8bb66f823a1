/*
 * What the files of the guest's init share. Init knows nothing of policies or
 * of particular programs. It carries out the job, which is the scripts that
 * the host leaves in /host/in/job, and watches the processes that they start.
 *
 * The region of interest (ROI) is the measured part of a run. A program can
 * choose it with markers, which are m5ops work begin and work end
 * instructions.
 */

#ifndef PCCSIM_INIT_H
#define PCCSIM_INIT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "model/pcc_abi.h"

/* What the job has said of the next workload to start. */
struct launch
{
    uid_t user;
    gid_t group;
    bool is_client;   /* it is a server's load generator, and no workload */
    int status;       /* the exit status that it should have */
    unsigned limited; /* a bit for each of the limits that is given */
    struct rlimit limits[RLIM_NLIMITS];
};

/* A process that init started, with all its descendants. */
struct workload
{
    pid_t pid;             /* its first process */
    pid_t marking_pid;     /* the process that reached the first marker */
    pid_t held;            /* the thread that was held most recently */
    int status;            /* as in struct launch */
    bool in_roi;           /* it is between a begin and an end marker */
    bool ended;            /* its latest marker was an end marker */
    bool exited;           /* its first process has exited */
    bool empty;            /* its last task has exited */
    bool exited_after_end; /* its first process exited after an end marker */
};

struct job
{
    struct workload workloads[PCC_MAX_WORKLOADS];
    int count;
    bool whole_program; /* the ROI is the whole program */
    bool roi_by_count;  /* or is a number of its instructions */
    unsigned long skip; /* the instructions before such an ROI */
    pid_t client;       /* or 0 if there is none */
    int idle_seconds;   /* 0 for no limit */
    int control;        /* the open /dev/pccsim */
    struct launch next;
};

extern struct job job;

/* Holds a folder for each overlay, with the files that have been written
 * there. */
#define CHANGES "/dev/.changes"

/* host.c */
__attribute__((format(printf, 1, 2))) void tell_host(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format,
                                                          ...);
void tell_console(const char *text);
void control(const char *verb, unsigned long value);
__attribute__((noreturn)) void finish(void);
void take_reading(const char *name, char **paths);
void keep(const char *name, const char *path);
void keep_changes(const char *name);

/* setup.c */
void mount_at(const char *type, const char *path);
void set_up_root(void);
void set_up_devices(void);
void make_parents(const char *path);
void bind_read_only(const char *source, const char *path);
void overlay(const char *source, const char *path, const char *name);
void enter_image(const char *file, unsigned long offset);
void load_module(const char *path);

/* script.c */
void run_script(const char *name);

/* spawn.c */
void spawn(char **arguments);
void run_fragmenter(char **arguments);

/* listening.c */
void wait_for_server(void);

/* idle.c */
void check_idle(void);

/* supervise.c */
void supervise(void);

#endif /* PCCSIM_INIT_H */
