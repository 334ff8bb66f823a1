// SPDX-License-Identifier: GPL-2.0
/*
 * Moves the first workload to another socket, as a scheduler might, so that any
 * program can be studied after such a move. The simulator's alarm gives the moment
 * in user instructions, which is the same on both engines and under every policy.
 */
#include <linux/mempolicy.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include <asm/msr.h>

#include "sim.h"

PCC_COUNTER(workload_moves);

static int target;

/* 1 also migrates the workload's pages. Linux never migrates page tables. */
static u64 move_data;
PCC_TUNABLE(move_data, 0, 1);

/* The user instructions of the region of interest that come first. With 0, it moves at once. */
static u64 move_after;
PCC_TUNABLE(move_after, 0, S64_MAX);

static void move_memory(struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	nodemask_t to = nodemask_of_node(target), from;

	if (!mm)
		return;
	nodes_andnot(from, node_states[N_MEMORY], to);
	do_migrate_pages(mm, &from, &to, MPOL_MF_MOVE_ALL);
	mmput(mm);
}

/* The workload's task with the lowest ID above @after, which this sets to that ID. */
static struct task_struct *task_after(pid_t *after)
{
	struct task_struct *leader, *thread, *next = NULL;

	guard(rcu)();
	for_each_process_thread(leader, thread)
		if (thread->pcc_workload == 1 && thread->pid > *after &&
		    (!next || thread->pid < next->pid))
			next = thread;
	if (!next)
		return NULL;
	*after = next->pid;
	return get_task_struct(next);
}

/* The threads go first and their pages follow, as under AutoNUMA. */
static void move_workload(struct work_struct *work)
{
	struct task_struct *task;
	bool moved = false;
	pid_t pid;

	for (pid = 0; (task = task_after(&pid)); put_task_struct(task))
		moved |= !set_cpus_allowed_ptr(task, cpumask_of_node(target));
	if (!moved)
		return;
	pcc_count(&workload_moves);
	for (pid = 0; READ_ONCE(move_data) && (task = task_after(&pid)); put_task_struct(task))
		if (thread_group_leader(task))
			move_memory(task);
}

/* Runs in the simulator's interrupt. */
void pcc_move_if_asked(void)
{
	static DECLARE_WORK(work, move_workload);

	if (xchg(&pcc_area(smp_processor_id())->alarm, 0))
		queue_work(system_highpri_wq, &work);
}

/* The node to move to. Write the two files above first. */
static ssize_t move_to_store(struct kobject *kobj, struct kobj_attribute *attr, const char *buf,
			     size_t count)
{
	unsigned int node;

	if (kstrtouint(buf, 10, &node) || node >= nr_node_ids || !node_state(node, N_CPU) ||
	    !pcc_present())
		return -EINVAL;
	target = node;
	if (move_after)
		wrmsrl(PCC_MSR_ALARM, move_after);
	else
		move_workload(NULL);
	return count;
}
PCC_FILE(move_to, WO);
