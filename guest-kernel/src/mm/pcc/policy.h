/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interface for huge-page policies. A policy needs no other header of ours.
 *
 * Each core's Promotion Candidate Cache (PCC) counts the page walks to 2MB
 * regions, and periodically dumps its entries to memory. The driver merges the
 * dumps and calls the policy, which decides what to promote and demote. One
 * such call is a round. The driver checks each request, enforces the budget for
 * huge pages, and logs the outcome.
 *
 * To write one, fill in a struct pcc_policy and register it with PCC_POLICY().
 * policies/pcc.c is a short example. Each function below is described where it
 * is defined, in the file that is named above it.
 *
 * pccsim reads the file's text before it builds anything, and takes the policy's
 * name, traits and settings from there. So write those as plain numbers, strings,
 * true, false and SZ_* constants, with any of + - * and <<, and not as macros of
 * your own. The comment above the struct, or else the file's first, describes the
 * policy: the manual shows its first paragraph, and `pccsim list` its first
 * sentence.
 *
 * Time is counted in ticks. The usual interval between two dumps is
 * PCC_TICKS_PER_INTERVAL ticks.
 */
#ifndef _MM_PCC_POLICY_H
#define _MM_PCC_POLICY_H

#include <linux/atomic.h>
#include <linux/export.h>
#include <linux/init.h>
#include <linux/kobject.h>
#include <linux/mm.h>
#include <linux/nodemask.h>
#include <linux/sizes.h>

#include "pcc_abi.h"

/* Changes whenever a policy that was built against this file must be built again. */
#define PCC_POLICY_VERSION 3

#ifdef MODULE
/* A module has only one entry point, so module/first.c calls each of these in turn. */
#define pcc_initcall(fn) \
	static const initcall_t fn##_call __used __section(".init.pcc") = fn
#else
#define pcc_initcall(fn) late_initcall(fn)
#endif

/**
 * struct pcc_process - an address space that a round works on
 * @mm:		valid for the round; it loses its mappings if the process exits, so
 *		look at them only under the mmap lock
 * @pid:	a process that uses it
 * @nodes:	the NUMA nodes that its cpuset allows
 * @bound:	the NUMA nodes that its task's memory policy allows
 * @biased:	whether promotion_bias_process names it, or its workload
 * @priority:	policies may set this; pcc_rank() serves higher ones first
 * @usage:	its instructions, walks and cycles since the last round
 * @turns:	private to pcc_rank()
 */
struct pcc_process {
	struct mm_struct *mm;
	pid_t pid;
	nodemask_t nodes;
	nodemask_t bound;
	bool biased;
	u64 priority;
	struct pcc_space usage;
	u32 turns;
};

/**
 * struct pcc_candidate - a region that a policy may promote or demote
 * @process:	the address space that holds it
 * @addr:	its first address
 * @score:	its estimated walks since the last round, unless a policy sets it
 * @rank:	its best position in any core's list of this process's regions
 * @turn:	private to pcc_rank()
 * @huge:	whether a 2MB page backs it already
 * @sparse:	pcc_promote_best() sets it if the region was refused as PCC_SPARSE
 */
struct pcc_candidate {
	struct pcc_process *process;
	unsigned long addr;
	u64 score;
	u32 rank;
	u32 turn;
	bool huge;
	bool sparse;
};

struct pcc_list {
	struct pcc_candidate *items;
	unsigned int nr;
	unsigned int capacity;
};

/**
 * struct pcc_round - what a policy gets to work on
 * @number:	rounds since the policy was chosen
 * @processes:	every user address space but init's
 * @nr_processes: the length of @processes
 * @small:	the regions in the dumps that 4KB pages back
 * @huge:	the regions in the dumps that a 2MB page backs
 * @giant:	the 1GB regions in the dumps
 */
struct pcc_round {
	u64 number;
	struct pcc_process *processes;
	unsigned int nr_processes;
	struct pcc_list small;
	struct pcc_list huge;
	struct pcc_list giant;
};

#define pcc_for_each(c, list) \
	for (c = (list)->items; c < (list)->items + (list)->nr; c++)
#define pcc_for_each_process(p, round) \
	for (p = (round)->processes; \
	     p < (round)->processes + (round)->nr_processes; p++)

/**
 * struct pcc_policy - a way of choosing huge pages
 * @name:	what the policy file in sysfs calls it
 * @tracks:	whether the PCC or a sampler counts walks for it; if not, its lists start empty
 * @period:	optional: the ticks to wait before a round; by default, an interval,
 *		or pcc_first_period() before round 0
 * @round:	optional: called once a round, in the promotion thread
 * @pulse:	optional: a PCC_SETTING()'s variable, with the thousandths of a tick from
 *		one pulse to the next; see pcc_wait_for_pulse()
 * @node:	private to the driver
 * @select:	private to the driver
 */
struct pcc_policy {
	const char *name;
	bool tracks;
	unsigned int (*period)(u64 round);
	void (*round)(struct pcc_round *round);
	const u64 *pulse;
	struct list_head node;
	int (*select)(void);
};

/**
 * struct pcc_traits - how a run is to be set up for a policy
 * @faults:	the values of os.fault that it works with, the default first; if
 *		left out, "base huge reserve dense"
 * @starts_with_process: whether os.start is process by default, as it also is with
 *		a fault hook
 * @reads:	which it reads of os.regions_to_promote, os.promotion_policy,
 *		os.promotion_bias_process, os.giant_ and vm.hypercall; if left out, all
 * @ignores:	any of those, os.fault, os.budget and os.fragmentation that do not apply
 * @sampler:	the default of tracker.sampler
 * @seed:	a PCC_TUNABLE() that is to get the setting seed
 * @list:	where its list of regions comes from: "file", or a base run's "profile"
 * @threshold:	a fault promotes a reservation once so many of its pages are used
 * @waits_for_zeroing: that fault waits until a round has zeroed the other pages
 * @khugepaged:	it needs Linux's THP to be on, even with no huge faults
 * @eager:	a region that a fault could not make huge is promoted as soon as it can be
 * @multi_size:	faults map Linux's multi-size pages of so many bytes
 * @explicit_pages: the workloads get a pool of hugetlb pages
 * @explicit_giant: those are 1GB pages
 * @giant_pages: its rounds make 1GB pages without the PCC's advice
 * @giant_faults: a huge fault tries a 1GB page first
 * @giant_pool:	so many gigabytes of each node are kept zeroed for those faults
 *
 * A number or a flag may also be given as the variable of a PCC_SETTING().
 */
struct pcc_traits {
	const char *faults;
	bool starts_with_process;
	const char *reads;
	const char *ignores;
	const char *sampler;
	u64 *seed;
	const char *list;
	u64 threshold;
	bool waits_for_zeroing;
	bool khugepaged;
	bool eager;
	u64 multi_size;
	bool explicit_pages;
	bool explicit_giant;
	bool giant_pages;
	bool giant_faults;
	u64 giant_pool;
};

int pcc_register_policy(struct pcc_policy *policy);
int pcc_check_version(unsigned int version);

/*
 * Registers the struct pcc_policy @var at boot, or when its module is loaded. Any
 * other arguments fill in its struct pcc_traits, which the compiler only checks.
 */
#define PCC_POLICY(var, ...)						\
	static int __init var##_register(void)				\
	{								\
		(void)(struct pcc_traits) { __VA_ARGS__ };		\
		return pcc_register_policy(&var);			\
	}								\
	pcc_initcall(var##_register)

/* What the first fault in a 2MB region of anonymous memory maps. */
enum pcc_fault {
	PCC_FAULT_DEFAULT,	/* what it would with no hook */
	PCC_FAULT_BASE,		/* a 4KB page */
	PCC_FAULT_HUGE,		/* a huge page, if the budget and memory allow */
	PCC_FAULT_RESERVE,	/* a 4KB page, in a block that is set aside for the region */
	PCC_FAULT_DENSE,	/* one of those two; see ops/dense.c */
};

struct pcc_fault_hook {
	struct pcc_policy *policy;
	enum pcc_fault (*choose)(const struct vm_fault *vmf);
	struct list_head node;
};

int pcc_add_fault_hook(struct pcc_fault_hook *hook);

/*
 * Has @fn choose for each first fault, while the struct pcc_policy @var is the
 * selected one. It runs in the faulting thread, on several cores at once.
 */
#define PCC_FAULT_HOOK(var, fn)						\
	static int __init fn##_register(void)				\
	{								\
		static struct pcc_fault_hook hook = {			\
			.policy = &var, .choose = fn,			\
		};							\
		return pcc_add_fault_hook(&hook);			\
	}								\
	pcc_initcall(fn##_register)

/**
 * struct pcc_tunable - a number that can be set through a file in /sys/kernel/mm/pcc
 * @attr:	private to the driver
 * @value:	private to the driver
 * @setting:	the name that PCC_SETTING() gives it
 * @min:	its least value
 * @max:	its greatest value, or 0 if it has none
 * @at_least:	another setting of its file, which it may not be less than
 * @unit:	what it counts; with "bytes", users can write 64KiB
 * @choices:	the words that users write for 0, 1 and so on
 * @power_of_two: whether it must be one
 * @on_paper_schedule: if not 0, its default under os.schedule=paper
 */
struct pcc_tunable {
	struct kobj_attribute attr;
	u64 *value;
	const char *setting;
	u64 min;
	u64 max;
	const char *at_least;
	const char *unit;
	const char *choices;
	bool power_of_two;
	u64 on_paper_schedule;
};

/* A count in /sys/kernel/mm/pcc/stats, which results report by its name. */
struct pcc_counter {
	struct kobj_attribute attr;
	atomic64_t value;
};

int pcc_add_tunable(struct pcc_tunable *tunable, const char *name);
int pcc_add_counter(struct pcc_counter *counter, const char *name);

#define PCC_PUBLISH(var, ...)						\
	static int __init var##_publish(void)				\
	{								\
		static struct pcc_tunable t = {				\
			.value = &var, __VA_ARGS__			\
		};							\
		return pcc_add_tunable(&t, #var);			\
	}								\
	pcc_initcall(var##_publish)

/* Makes a tunable of the u64 variable @var. Its file has its name, and knobs.NAME sets it. */
#define PCC_TUNABLE(var, low, high) PCC_PUBLISH(var, .min = low, .max = high)

/*
 * Defines the u64 @var, with the default @initial, as a tunable that the setting
 * @name sets. The name is "GROUP.NAME", and the comment above is its help. It is
 * a flag if @initial is true or false. Any other arguments fill in its struct
 * pcc_tunable.
 */
#define PCC_SETTING(var, name, initial, ...)				\
	static u64 var = initial;					\
	PCC_PUBLISH(var, .setting = name, __VA_ARGS__)

/* Defines the counter @var. Its file has the variable's name. */
#define PCC_COUNTER(var)						\
	static struct pcc_counter var;					\
	static int __init var##_publish(void)				\
	{								\
		return pcc_add_counter(&var, #var);			\
	}								\
	pcc_initcall(var##_publish)

static inline void pcc_count(struct pcc_counter *counter)
{
	atomic64_inc(&counter->value);
}

enum pcc_result {
	PCC_DONE,
	PCC_NO_BUDGET,	/* the budget is spent */
	PCC_NO_MEMORY,	/* no free 2MB block, even after compaction */
	PCC_GONE,	/* nothing is mapped there any more */
	PCC_UNCHANGED,	/* the region has the wanted page size already */
	PCC_UNSUITABLE,	/* not a whole region of memory that can be huge */
	PCC_FORBIDDEN,	/* MADV_NOHUGEPAGE, PR_SET_THP_DISABLE or userfaultfd */
	PCC_WRONG_NODE,	/* a memory policy or cpuset rules out its node */
	PCC_BUSY,	/* pages are locked, pinned or shared */
	PCC_SPARSE,	/* under dense faults, it would add too much padding */
	PCC_NR_RESULTS
};

static inline bool pcc_no_room(enum pcc_result result)
{
	return result == PCC_NO_BUDGET || result == PCC_NO_MEMORY;
}

/* Orders for pcc_rank(); the values are those of promotion_policy. */
enum pcc_order {
	PCC_ROUND_ROBIN,
	PCC_HIGHEST_SCORE,
};

/* Two tunables from the paper, which any policy may use. ops/collapse.c describes them. */
extern u64 regions_to_promote;
extern u64 promotion_policy;

/* core/round.c */
unsigned int pcc_first_period(unsigned int usual);
void pcc_start_round(void);
void pcc_become_helper(void);

/* core/pulse.c */
void pcc_wait_for_pulse(void);

/* core/rank.c */
int pcc_list_add(struct pcc_list *list, struct pcc_candidate candidate);
void pcc_list_merge(struct pcc_list *list);
void pcc_list_drop_idle(struct pcc_list *list);
void pcc_rank(struct pcc_round *round, struct pcc_list *list,
	      enum pcc_order order);

/* ops/collapse.c */
enum pcc_result pcc_promote(const struct pcc_candidate *candidate);

/* Demotes some other region to make room for @candidate. Returns whether it did. */
typedef bool (*pcc_make_room_t)(struct pcc_round *round,
				const struct pcc_candidate *candidate);

unsigned int pcc_promote_best(struct pcc_round *round, unsigned int limit,
			      pcc_make_room_t make_room);

/* ops/split.c */
enum pcc_result pcc_split(const struct pcc_candidate *victim, const char *why);
enum pcc_result pcc_demote(const struct pcc_candidate *victim, const char *why);
enum pcc_result pcc_give_way(const struct pcc_candidate *victim, const char *why);
unsigned int pcc_zero_subpages(const struct pcc_candidate *region);
enum pcc_result pcc_trim(const struct pcc_candidate *victim);

/* core/budget.c. These set a part of the budget aside, and have nothing to do with reservations. */
bool pcc_reserve(void);
void pcc_unreserve(void);
bool pcc_budget_has_room(void);
bool pcc_budget_covers(const struct mm_struct *mm);

/* These counters are exact, because a huge page is too large to wait in a per-CPU batch. */
static inline u64 pcc_huge_bytes(void)
{
	return (u64)(global_node_page_state(NR_ANON_THPS) +
		     global_node_page_state(NR_FILE_THPS) +
		     global_node_page_state(NR_SHMEM_THPS)) << PAGE_SHIFT;
}

/**
 * struct pcc_usage - what the page tables say of one 2MB region
 * @present:	4KB pages mapped; 512 for a huge page
 * @accessed:	those with the accessed bit set; 0 or 512 for a huge page
 */
struct pcc_usage {
	unsigned int present;
	unsigned int accessed;
};

#define PCC_SCAN_SMALL	BIT(0)	/* visit regions of 4KB pages */
#define PCC_SCAN_HUGE	BIT(1)	/* visit 2MB pages */
#define PCC_SCAN_CLEAR	BIT(2)	/* clear accessed bits, then flush the TLBs */

/* Runs under the mmap read lock, so it must not promote or demote. */
typedef void (*pcc_visit_t)(struct pcc_round *round, struct pcc_candidate region,
			    struct pcc_usage usage);

/* ops/khugepaged.c. These serve as a policy's own period and round. */
unsigned int pcc_khugepaged_period(u64 round);
void pcc_khugepaged_round(struct pcc_round *round);

/* ops/scan.c */
void pcc_scan(struct pcc_round *round, struct pcc_process *process,
	      unsigned int flags, pcc_visit_t visit);
bool pcc_next_region(struct pcc_candidate *region, unsigned long end);
void pcc_activity(unsigned int activity);

/**
 * struct pcc_memo - what a policy remembers about a region between rounds
 * @round:	private to the driver
 * @value:	for the policy's own use; all are 0 at first
 */
struct pcc_memo {
	u64 round;
	u64 value[3];
};

/* core/memo.c */
struct pcc_memo *pcc_memo(const struct pcc_round *round,
			  const struct pcc_candidate *region);
void pcc_forget_before(u64 round);

/* core/advice.c */
void pcc_advise_giant(struct pcc_round *round);

/* ops/giant.c */
enum pcc_result pcc_promote_giant(const struct pcc_candidate *region);
void pcc_list_giant(struct pcc_process *process, bool touched, struct pcc_list *list);

/* ops/giant_fault.c */
void pcc_prezero_giant(const struct pcc_candidate *region);

/* ops/inplace.c */
unsigned int pcc_reserved_pages(const struct pcc_candidate *region);

/* ops/evacuate.c */
void pcc_prepare_reservations(unsigned int threshold, unsigned long most);
void pcc_evacuate_idle(unsigned int blocks, unsigned int idle, unsigned long most);
void pcc_note_reserved_walks(struct pcc_round *round);
bool pcc_evacuate_coldest(const struct pcc_candidate *candidate);

/* ops/zeropool.c */
void pcc_prezero(unsigned int blocks);

#endif /* _MM_PCC_POLICY_H */
