// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes and demotes the regions of a list, each at its own time.
 *
 * Before the policy starts, write "TICK ADDRESS DEMOTE" to replay_add for each
 * step, in order of time. Ticks count from 1, the address is in hexadecimal,
 * and DEMOTE is 0 or 1.
 */
#include <linux/slab.h>

#include "core/core.h"

#define MAX_STEPS 65536
#define MAX_GAP 0xffff

struct step {
	struct list_head node;
	u64 round;
	unsigned int gap;	/* ticks since the round before */
	pid_t pid;
	unsigned long addr;
	bool demote;
};

/*
 * The PID of the process that the next steps added apply to. A workload's first
 * process stands for the whole workload. The default is 0, which matches no
 * process.
 */
static u64 replay_pid;
PCC_TUNABLE(replay_pid, 0, PID_MAX_LIMIT);

static DEFINE_MUTEX(steps_lock);
static LIST_HEAD(steps);
static struct step newest;
static u64 newest_tick;
static unsigned int nr_steps;

static ssize_t replay_add_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	unsigned int demote;
	unsigned long addr;
	struct step *step;
	char extra;
	u64 tick;

	guard(mutex)(&steps_lock);
	if (sscanf(buf, "%llu %lx %u %c", &tick, &addr, &demote, &extra) != 3 ||
	    !tick || tick < newest_tick || tick - newest_tick > MAX_GAP ||
	    !IS_ALIGNED(addr, PMD_SIZE) || addr >= TASK_SIZE_MAX || demote > 1 ||
	    nr_steps == MAX_STEPS)
		return -EINVAL;
	step = kmalloc(sizeof(*step), GFP_KERNEL);
	if (!step)
		return -ENOMEM;
	if (tick > newest_tick) {
		newest.round += !!newest_tick;
		newest.gap = tick - newest_tick;
		newest_tick = tick;
	}
	*step = newest;
	step->pid = replay_pid;
	step->addr = addr;
	step->demote = demote;
	list_add_tail(&step->node, &steps);
	nr_steps++;
	return count;
}
PCC_FILE(replay_add, WO);

static unsigned int replay_period(u64 round)
{
	struct step *step;

	guard(mutex)(&steps_lock);
	list_for_each_entry(step, &steps, node)
		if (step->round == round)
			return step->gap;
	return MAX_GAP;
}

static void replay_round(struct pcc_round *round)
{
	struct step *step, *next;
	struct pcc_process *p;
	bool room = true;

	guard(mutex)(&steps_lock);
	list_for_each_entry_safe(step, next, &steps, node) {
		if (step->round > round->number)
			break;
		pcc_for_each_process(p, round) {
			struct pcc_candidate c = { .process = p, .addr = step->addr };

			if (p->pid != step->pid && pcc_workload_pid(p->mm) != step->pid)
				continue;
			if (step->demote)
				room |= pcc_demote(&c, "replay") == PCC_DONE;
			else if (room)
				room = !pcc_no_room(pcc_promote(&c));
		}
		list_del(&step->node);
		kfree(step);
	}
}

static struct pcc_policy replay = {
	.name = "replay",
	.period = replay_period,
	.round = replay_round,
};
PCC_POLICY(replay, .list = "file", .reads = "vm.hypercall");

/*
 * Promotes the regions that had the most walks in a `base` run on QEMU. It promotes
 * them one tick after measuring starts, or, if the whole program is measured, each
 * once it is in use. It pays for its promotions, and so bounds what a good choice
 * of a fixed set of pages can gain.
 */
static struct pcc_policy oracle = {
	.name = "oracle",
	.period = replay_period,
	.round = replay_round,
};
PCC_POLICY(oracle, .list = "profile", .reads = "vm.hypercall");
