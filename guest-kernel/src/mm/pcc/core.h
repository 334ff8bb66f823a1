/* SPDX-License-Identifier: GPL-2.0 */
/* Shared among the files of the core, and not meant for policies. */
#ifndef _MM_PCC_CORE_H
#define _MM_PCC_CORE_H

#include <linux/pcc.h>

#include "policy.h"

/* device.c */
struct pcc_area *pcc_area(int cpu);
bool pcc_dump_waiting(int cpu);
void pcc_device_start(u64 control, unsigned int period);
void pcc_device_stop(void);
void pcc_device_request_dumps(void);
void pcc_device_acknowledge(unsigned int period);
u64 pcc_expected_sequence(int cpu);

/* dump.c */
enum pcc_dump_verdict {
	PCC_DUMP_GOOD,
	PCC_DUMP_CORRUPT,
	PCC_DUMP_STALE,
	PCC_DUMP_OVERSIZED,
};

enum pcc_dump_verdict pcc_check_dump(const struct pcc_area *area, u64 sequence);
u64 pcc_estimate_walks(const struct pcc_table *table, u32 count);
unsigned int pcc_parse_dump(const struct pcc_dump *dump, struct pcc_round *round);
void pcc_take_dump(int cpu, struct pcc_round *round);

/* rank.c */
void pcc_list_merge(struct pcc_list *list);

/* round.c */
void pcc_wake(void);
u64 pcc_round_number(void);
void pcc_on_every_mm(void (*visit)(struct mm_struct *mm));

/* process.c */
void pcc_get_processes(struct pcc_round *round);
void pcc_put_processes(struct pcc_round *round);
void pcc_wait_for_teardowns(void);

/* budget.c */
void pcc_fix_budget(void);

/* collapse.c */
bool pcc_can_be_huge(struct vm_area_struct *vma);
enum pcc_result pcc_collapse(struct mm_struct *mm, unsigned long addr,
			     const struct pcc_process *p);
enum pcc_result pcc_find_vma(struct mm_struct *mm, unsigned long addr,
			     struct vm_area_struct **vmap);

/* eager.c */
bool pcc_is_eager(void);

/* giant.c */
u64 pcc_giant_control(void);

/* events.c */
enum pcc_event_type {
	PCC_EVENT_DUMP,
	PCC_EVENT_PROMOTE,
	PCC_EVENT_FAIL,
	PCC_EVENT_DEMOTE,
	PCC_EVENT_ADVISE,
};

void pcc_log(enum pcc_event_type type, int id, unsigned long addr, u64 value,
	     const char *detail);

/* sysfs.c */
int pcc_add_file(struct kobj_attribute *attr);

#define PCC_FILE(name, kind)						\
	static int __init name##_publish(void)				\
	{								\
		static struct kobj_attribute a = __ATTR_##kind(name);	\
		return pcc_add_file(&a);				\
	}								\
	late_initcall(name##_publish)

/* A read-only file that shows the u64 that @read() returns. */
#define PCC_GAUGE(name, read)						\
	static ssize_t name##_show(struct kobject *kobj,		\
				   struct kobj_attribute *attr, char *buf) \
	{								\
		return sysfs_emit(buf, "%llu\n", read());		\
	}								\
	PCC_FILE(name, RO)

/* sim/workload.c */
int pcc_join_workload(u64 number);
pid_t pcc_workload_pid(const struct mm_struct *mm);
void pcc_note_root(void);
void pcc_note_free_memory(void);
void pcc_count_demotion(struct mm_struct *mm);
u64 pcc_footprint(void);

/* sim/control.c */
void pcc_tell_last_task(void);
void pcc_tell_too_many(void);

/* sim/handoff.c */
void pcc_hand_off_if_asked(void);
void pcc_await_guest(void);

/* sim/park.S */
struct pcc_context;
bool pcc_suspend(struct pcc_context *c, void (*wait)(void));
void pcc_park(struct pcc_context *c, u32 msr, u32 value);

/* sim/host.c */
long pcc_host_call(struct pcc_host_request *request);
void pcc_host_signal(u32 op, u64 value);
ssize_t pcc_host_transfer(struct pcc_host_request *request, struct iov_iter *iter,
			  loff_t *pos);

#endif /* _MM_PCC_CORE_H */
