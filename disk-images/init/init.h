/*
 * The guest's init. It knows nothing of policies or workloads: it carries out
 * the scripts that the host leaves in /host/in/job, and watches the processes.
 */

#ifndef PCCSIM_INIT_H
#define PCCSIM_INIT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "model/pcc_abi.h"

/* A process that init started, with all its descendants. */
struct workload
{
    pid_t pid;     /* as started */
    pid_t subject; /* the process that reached the marker */
    pid_t held;    /* the thread that is held, or was last */
    bool inside;   /* between a begin and an end */
    bool ended;    /* it has reached an end, and no begin since */
    bool exited;   /* its first process has */
    bool empty;    /* its last task has */
    bool left;     /* its first process exited after an end marker */
};

struct job
{
    struct workload workloads[PCC_MAX_WORKLOADS];
    int count;
    bool whole_program; /* rather than between work markers */
    bool counted;       /* then narrowed to so many instructions */
    unsigned long skip;
    int idle_seconds; /* 0 for no limit */
    int control;
    uid_t user; /* for the next workload to start */
    gid_t group;
};

extern struct job job;

/* host.c */
__attribute__((format(printf, 1, 2))) void tell_host(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fail(const char *format,
                                                          ...);
void tell_console(const char *text);
void control(const char *verb, unsigned long value);
__attribute__((noreturn)) void finish(void);
void snapshot(const char *name, char **paths);
void keep(const char *name, const char *path);

/* setup.c */
void mount_at(const char *type, const char *path);
void set_up_root(void);
void set_up_devices(void);
void make_parents(const char *path);
void bind_read_only(const char *source, const char *path);
void overlay(const char *source, const char *path);
void enter_image(const char *file, unsigned long offset);
void load_module(const char *path);

/* script.c */
void run_script(const char *name);

/* spawn.c */
void spawn(char **arguments);

/* idle.c */
void check_idle(void);

/* supervise.c */
void supervise(void);

#endif /* PCCSIM_INIT_H */
