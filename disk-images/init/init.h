/*
 * The guest's init. It knows nothing of policies or workloads: it carries out
 * the scripts that the host leaves in /host/in/job, and watches the processes.
 */

#ifndef PCCSIM_INIT_H
#define PCCSIM_INIT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define MAX_PROCESSES 16

struct process
{
    pid_t pid;     /* as started */
    pid_t subject; /* the one that reached the marker; maybe a descendant */
    bool traced;
    bool begun;
    bool ended;
};

struct job
{
    struct process processes[MAX_PROCESSES];
    int count;
    bool whole_program; /* rather than between work markers */
    bool counted;       /* then narrowed to so many instructions */
    unsigned long skip;
    int idle_seconds; /* 0 for no limit */
    int control;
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

/* setup.c */
void mount_at(const char *type, const char *path);
void set_up_devices(void);
void enter_image(const char *file, unsigned long offset);
void load_module(const char *path);

/* script.c */
void run_script(const char *name);

/* spawn.c */
void spawn(char **arguments);

/* supervise.c */
void supervise(void);

#endif /* PCCSIM_INIT_H */
