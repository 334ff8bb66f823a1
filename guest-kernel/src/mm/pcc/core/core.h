/* SPDX-License-Identifier: GPL-2.0 */
/* What core/ shares within the driver. Its calls for policies are in policy.h. */
#ifndef _MM_PCC_CORE_H
#define _MM_PCC_CORE_H

#include <linux/pcc/core.h>

#include "hw/hw.h"
#include "policy.h"

/* gather.c */
struct pcc_process *pcc_find_process(struct pcc_round *round, u64 root);
unsigned int pcc_parse_dump(const struct pcc_dump *dump, struct pcc_round *round);
void pcc_take_dump(int cpu, struct pcc_round *round);

/* pulse.c */
int pcc_start_pulses(u32 period);

/* samples.c */
bool pcc_uses_samples(void);
int pcc_start_sampling(void);
void pcc_take_samples(struct pcc_round *round);

/* round.c */
bool pcc_in_promotion_thread(void);
bool pcc_is_selected(const struct pcc_policy *candidate);
void pcc_on_every_mm(void (*visit)(struct mm_struct *mm));

/* process.c */
void pcc_get_processes(struct pcc_round *round);
void pcc_put_processes(struct pcc_round *round);
void pcc_begin_promotion(struct mm_struct *mm);
void pcc_end_promotion(void);

static inline bool pcc_has_exited(const struct mm_struct *mm)
{
	return !atomic_read(&mm->mm_users);
}

/* budget.c */
void pcc_fix_budget(void);
void pcc_allow_huge_tmpfs(bool allowed);

/*
 * Linux does not use this word of a huge page. In an anonymous one it has the share
 * of the budget that a migration holds, and in a file's it says how the page is counted.
 */
static inline unsigned long *pcc_spare_word(struct folio *folio)
{
	return &folio_page(folio, HPAGE_PMD_NR - 1)->private;
}

/* advice.c */
u64 pcc_1gb_control_bits(void);
extern void (*pcc_follow_advice)(const struct pcc_candidate *region);
void pcc_begin_advice(struct pcc_round *round);

/* events.c */
enum pcc_event_type {
	PCC_EVENT_DUMP,
	PCC_EVENT_PROMOTE,
	PCC_EVENT_FAIL,
	PCC_EVENT_DEMOTE,
	PCC_EVENT_ADVISE,
	PCC_EVENT_PROMOTE_1G,
	PCC_EVENT_FAIL_1G,
	PCC_EVENT_DEMOTE_1G,
};

void pcc_log_set_round(u64 number);
void pcc_log(enum pcc_event_type type, int id, unsigned long addr, u64 value,
	     const char *detail);

/* sim_hooks.c. Linux's patches call the rest of that file, so linux/pcc/core.h declares them. */
void pcc_tell_host(struct mm_struct *mm, unsigned long addr);
bool pcc_is_client_core(int cpu);
void pcc_ask_exchange(struct pcc_vm_request *request);
u64 pcc_ask_socket(int cpu);
bool pcc_host_has_near(int cpu, unsigned long pfn);
u64 pcc_transfer_time(int from, int to);

/* sysfs.c */
int pcc_add_file(struct kobj_attribute *attr);
u64 pcc_sum_of_cores(unsigned long __percpu *count);

/* A sysfs file of @kind RO, WO or RW, served by name_show() and name_store(). */
#define PCC_FILE(name, kind)						\
	static int __init name##_publish(void)				\
	{								\
		static struct kobj_attribute a = __ATTR_##kind(name);	\
		return pcc_add_file(&a);				\
	}								\
	late_initcall(name##_publish)

/* A read-only file that shows the current value of an expression. */
#define PCC_GAUGE(name, value)						\
	static ssize_t name##_show(struct kobject *kobj,		\
				   struct kobj_attribute *attr, char *buf) \
	{								\
		return sysfs_emit(buf, "%llu\n", (u64)(value));		\
	}								\
	PCC_FILE(name, RO)

#endif /* _MM_PCC_CORE_H */
