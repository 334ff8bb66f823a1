// SPDX-License-Identifier: GPL-2.0
/*
 * The promotion thread, and the choice of the policy that it runs. A dump from
 * any core starts a round: the thread asks the other cores for their dumps,
 * merges them all, and calls the policy. Policies register themselves, so this
 * file knows none by name.
 */
#define pr_fmt(fmt) "pcc: " fmt

#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/wait.h>

#include "core.h"

PCC_COUNTER(rounds);

/* Protects the variables below, and is held for the whole of a round. */
static DEFINE_MUTEX(round_lock);
static LIST_HEAD(policies);
static struct pcc_policy *policy, *from_module;
static struct pcc_round round;
static bool running;
static unsigned int promotion_core;
static struct task_struct *thread;

static unsigned int dumps_waiting(void)
{
	unsigned int n = 0;
	int cpu;

	for_each_online_cpu(cpu)
		n += pcc_dump_waiting(cpu);
	return n;
}

/* The ticks until a policy first promotes. The default is 0, which leaves that to the policy. */
static u64 first_round_ticks;
PCC_TUNABLE(first_round_ticks, 0, PCC_TICKS_PER_INTERVAL);

/* The ticks until a policy should first promote, if it would choose @usual. */
unsigned int pcc_first_period(unsigned int usual)
{
	return READ_ONCE(first_round_ticks) ?: usual;
}
EXPORT_SYMBOL_GPL(pcc_first_period);

static unsigned int period_before(u64 number)
{
	if (policy->period)
		return policy->period(number);
	return number ? PCC_TICKS_PER_INTERVAL : pcc_first_period(PCC_TICKS_PER_INTERVAL);
}

/*
 * A policy that only uses the PCC as a timer sleeps from the end of one round to
 * the start of the next. Other cores would otherwise use its sleep up during
 * the round, and a process on this core would not run between the two.
 */
static bool clock_stops_in_rounds(void)
{
	return policy->period && !policy->tracks && num_online_cpus() > 1;
}

static bool takes_samples(void)
{
	return policy->tracks && pcc_uses_samples();
}

static void run_round(void)
{
	int cpu;

	pcc_activity(PCC_ACTIVITY_POLICY | PCC_ACTIVITY_NEW_ROUND);
	pcc_log_set_round(round.number);
	if (dumps_waiting() < num_online_cpus()) {
		pcc_device_request_dumps();
		/* A core that does not answer must not stop the others. */
		wait_event_timeout(pcc_dump_wait, dumps_waiting() == num_online_cpus(),
				   HZ / 10);
	}

	round.small.nr = 0;
	round.huge.nr = 0;
	round.giant.nr = 0;
	pcc_get_processes(&round);
	for_each_online_cpu(cpu)
		if (pcc_dump_waiting(cpu))
			pcc_take_dump(cpu, &round);
	if (takes_samples())
		pcc_take_samples(&round);
	if (clock_stops_in_rounds())
		pcc_device_stop();
	else
		pcc_device_acknowledge(period_before(round.number + 1));
	if (num_online_cpus() > 1) {
		pcc_list_merge(&round.small);
		pcc_list_merge(&round.huge);
		pcc_list_merge(&round.giant);
	}

	pcc_begin_advice(&round);
	if (policy->round)
		policy->round(&round);

	pcc_put_processes(&round);
	round.number++;
	if (clock_stops_in_rounds())
		pcc_device_start(0, period_before(round.number));
	pcc_count(&rounds);
	pcc_activity(PCC_ACTIVITY_NONE);
}

bool pcc_in_promotion_thread(void)
{
	return current == thread;
}

bool pcc_is_selected(const struct pcc_policy *candidate)
{
	return READ_ONCE(policy) == candidate;
}

/* Starts a round early, if a policy is running. */
void pcc_start_round(void)
{
	if (READ_ONCE(running))
		pcc_device_request_dumps();
}
EXPORT_SYMBOL_GPL(pcc_start_round);

/* Gives the calling kernel thread the core and the priority of the promotion thread. */
void pcc_become_helper(void)
{
	set_cpus_allowed_ptr(current, cpumask_of(READ_ONCE(promotion_core)));
	sched_set_fifo_low(current);
}
EXPORT_SYMBOL_GPL(pcc_become_helper);

/* While a policy runs, the calling kernel thread's work is charged to it. */
void pcc_charge_helper(void)
{
	if (pcc_present())
		pcc_activity(READ_ONCE(running) ? PCC_ACTIVITY_POLICY : PCC_ACTIVITY_NONE);
}

/* Calls @visit, under the mmap read lock, for each address space that a round would see. */
void pcc_on_every_mm(void (*visit)(struct mm_struct *mm))
{
	struct pcc_process *p;

	guard(mutex)(&round_lock);
	pcc_get_processes(&round);
	pcc_for_each_process(p, &round) {
		mmap_read_lock(p->mm);
		visit(p->mm);
		mmap_read_unlock(p->mm);
	}
	pcc_put_processes(&round);
}

static int promotion_thread(void *unused)
{
	while (!kthread_should_stop()) {
		wait_event_idle(pcc_dump_wait, READ_ONCE(running) && dumps_waiting());
		guard(mutex)(&round_lock);
		if (running && dumps_waiting())
			run_round();
	}
	return 0;
}

static struct pcc_policy *find_policy(const char *name)
{
	struct pcc_policy *p;

	list_for_each_entry(p, &policies, node)
		if (sysfs_streq(name, p->name))
			return p;
	return sysfs_streq(name, "module") ? from_module : NULL;
}

int pcc_check_version(unsigned int version)
{
	if (version == PCC_POLICY_VERSION)
		return 0;
	pr_err("the module was built for policy interface %u, and this is %u\n",
	       version, PCC_POLICY_VERSION);
	return -EPROTO;
}
EXPORT_SYMBOL_GPL(pcc_check_version);

int pcc_register_policy(struct pcc_policy *new)
{
	guard(mutex)(&round_lock);
	if (find_policy(new->name))
		return -EEXIST;
	list_add_tail(&new->node, &policies);
	if (is_module_address((unsigned long)new))
		from_module = new;
	return 0;
}
EXPORT_SYMBOL_GPL(pcc_register_policy);

static ssize_t policy_show(struct kobject *kobj, struct kobj_attribute *attr,
			   char *buf)
{
	struct pcc_policy *p;
	int len;

	guard(mutex)(&round_lock);
	len = sysfs_emit(buf, policy ? "none" : "[none]");
	list_for_each_entry(p, &policies, node)
		len += sysfs_emit_at(buf, len, p == policy ? " [%s]" : " %s", p->name);
	return len + sysfs_emit_at(buf, len, "\n");
}

/* Selects a policy by name. "module" is the one that a module added. The default is "none". */
static ssize_t policy_store(struct kobject *kobj, struct kobj_attribute *attr,
			    const char *buf, size_t count)
{
	struct pcc_policy *p;
	int err;

	guard(mutex)(&round_lock);
	p = find_policy(buf);
	if (!p && !sysfs_streq(buf, "none"))
		return -EINVAL;
	if (running)
		return -EBUSY;
	err = p && p->select ? p->select() : 0;
	if (err)
		return err;
	policy = p;
	round.number = 0;
	pcc_forget_before(U64_MAX);
	return count;
}
PCC_FILE(policy, RW);

static ssize_t enabled_show(struct kobject *kobj, struct kobj_attribute *attr,
			    char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(running));
}

static int start_hardware(void)
{
	bool counts = policy->tracks && !takes_samples();
	int err = 0;

	if (takes_samples())
		err = pcc_start_sampling();
	else if (policy->pulse)
		err = pcc_start_pulses(*policy->pulse);
	if (err)
		return err;
	pcc_device_start(counts ? PCC_CONTROL_TRACK | pcc_1gb_control_bits() : 0,
			 period_before(round.number));
	/* The hardware's shortest period is one tick. */
	if (!round.number && !period_before(0))
		pcc_device_request_dumps();
	return 0;
}

/*
 * 1 starts the policy. 0, the default, waits for the current round and then
 * stops the policy, which keeps its state. "resume" starts it again without
 * recomputing the budget.
 */
static ssize_t enabled_store(struct kobject *kobj, struct kobj_attribute *attr,
			     const char *buf, size_t count)
{
	bool resume = sysfs_streq(buf, "resume"), on = resume || sysfs_streq(buf, "1");
	int err;

	if (!on && !sysfs_streq(buf, "0"))
		return -EINVAL;
	if (!thread)
		return -ENODEV;

	guard(mutex)(&round_lock);
	if (on && !running) {
		if (!resume)
			pcc_fix_budget();
		if (!policy)
			return count;
		err = start_hardware();
		if (err)
			return err;
	} else if (!on && running) {
		pcc_device_stop();
		pcc_sampler_stop();
	}
	WRITE_ONCE(running, on);
	wake_up(&pcc_dump_wait);
	return count;
}
PCC_FILE(enabled, RW);

static ssize_t promotion_core_show(struct kobject *kobj,
				   struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(promotion_core));
}

/* The number of the core that runs the promotion thread. The default is the last core. */
static ssize_t promotion_core_store(struct kobject *kobj,
				    struct kobj_attribute *attr,
				    const char *buf, size_t count)
{
	unsigned int cpu;
	int err;

	if (kstrtouint(buf, 10, &cpu) || cpu >= nr_cpu_ids || !cpu_online(cpu))
		return -EINVAL;
	if (!thread)
		return -ENODEV;

	guard(mutex)(&round_lock);
	err = set_cpus_allowed_ptr(thread, cpumask_of(cpu));
	if (err)
		return err;
	promotion_core = cpu;
	return count;
}
PCC_FILE(promotion_core, RW);

static int __init pcc_round_init(void)
{
	struct task_struct *task;

	if (!pcc_present())
		return 0;
	task = kthread_create(promotion_thread, NULL, "kpccd");
	if (IS_ERR(task))
		return PTR_ERR(task);
	promotion_core = cpumask_last(cpu_online_mask);
	set_cpus_allowed_ptr(task, cpumask_of(promotion_core));
	/* Real-time priority lets a round start at once, even on a busy core. */
	sched_set_fifo_low(task);
	thread = task;
	wake_up_process(task);
	return 0;
}
late_initcall(pcc_round_init);
