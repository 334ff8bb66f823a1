// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes what Linux's own access monitor, DAMON, finds hot. Its rules are those
 * of `ethp`, the scheme in DAMON's published evaluation. When there is no room,
 * it demotes what DAMON finds cold.
 *
 * kdamond runs unchanged, but sleeps on the pulse in place of the guest's clock, so
 * that it samples at the same places on both engines. Each aggregation starts a
 * round, which reads kdamond's regions while it sleeps. A millisecond is a
 * thousandth of a tick.
 */
#include <linux/damon.h>
#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/pid.h>
#include <linux/prandom.h>

#include "policy.h"

/* The time for which each sampled accessed bit is watched. */
PCC_SETTING(damon_sample_ms, "damon.sample_ms", 250, .unit = "thousandths of a tick", .min = 1,
	    .max = 1000000, .on_paper_schedule = 5);

/* The samples after which DAMON reports its regions, and merges and splits them. */
PCC_SETTING(damon_aggregation, "damon.aggregation", 20, .unit = "samples", .min = 1,
	    .max = 10000);

/* The time after which DAMON looks again at what each process has mapped. */
PCC_SETTING(damon_update_ms, "damon.update_ms", 1000, .unit = "thousandths of a tick", .min = 1,
	    .max = 1000000);

/* The fewest regions into which DAMON divides all the address spaces. */
PCC_SETTING(damon_min_regions, "damon.min_regions", 10, .unit = "regions", .min = 3,
	    .max = 100000);

/* The most regions into which it divides them, which bounds its cost. */
PCC_SETTING(damon_max_regions, "damon.max_regions", 1000, .unit = "regions", .min = 3,
	    .max = 100000, .at_least = "damon.min_regions");

/* Memory is hot if this share of an aggregation's samples found it accessed. */
PCC_SETTING(damon_hot_percent, "damon.hot_percent", 5, .unit = "percent", .min = 1, .max = 100);

/* Memory is cold if no sample has found it accessed for so long. */
PCC_SETTING(damon_cold_ms, "damon.cold_ms", 35000, .unit = "thousandths of a tick",
	    .max = 100000000, .on_paper_schedule = 7000);

/* Seeds DAMON's choices of pages to sample and of places to split. */
PCC_SETTING(damon_seed, "damon.seed", 1);

/* The accessed bits that kdamond has cleared and then checked. */
PCC_COUNTER(damon_checks);

/* kdamond holds the lock, except while it waits for a pulse. */
static DEFINE_MUTEX(monitor_lock);
static struct damon_ctx *monitor;
static struct rnd_state generator;
/* kdamond has finished an aggregation since the last round. */
static bool aggregated;

/* DAMON calls this, under the lock. */
u32 pcc_damon_random(u32 ceiling)
{
	return reciprocal_scale(prandom_u32_state(&generator), ceiling);
}

static int before_start(struct damon_ctx *ctx)
{
	pcc_become_helper();
	pcc_activity(PCC_ACTIVITY_SCAN);
	mutex_lock(&monitor_lock);
	return 0;
}

static int after_sampling(struct damon_ctx *ctx)
{
	struct damon_target *target;

	mutex_unlock(&monitor_lock);
	pcc_wait_for_pulse();
	mutex_lock(&monitor_lock);
	damon_for_each_target(target, ctx)
		atomic64_add(damon_nr_regions(target), &damon_checks.value);
	return 0;
}

static int after_aggregation(struct damon_ctx *ctx)
{
	aggregated = true;
	pcc_start_round();
	return 0;
}

static void before_terminate(struct damon_ctx *ctx)
{
	mutex_unlock(&monitor_lock);
}

/* Its intervals are in samples, and its own sleep takes a microsecond. */
static struct damon_ctx *new_monitor(void)
{
	struct damon_attrs attrs = {
		.sample_interval = 1,
		.aggr_interval = damon_aggregation,
		.ops_update_interval = DIV_ROUND_UP(damon_update_ms, damon_sample_ms),
		.min_nr_regions = damon_min_regions,
		.max_nr_regions = damon_max_regions,
	};
	struct damon_ctx *ctx = damon_new_ctx();

	if (!ctx)
		return NULL;
	if (WARN_ON(damon_select_ops(ctx, DAMON_OPS_VADDR) || damon_set_attrs(ctx, &attrs))) {
		damon_destroy_ctx(ctx);
		return NULL;
	}
	prandom_seed_state(&generator, damon_seed * GOLDEN_RATIO_64);
	/* kdamond would end for good at a moment when it had no process. */
	ctx->ops.target_valid = NULL;
	ctx->callback = (struct damon_callback) {
		.before_start = before_start,
		.after_sampling = after_sampling,
		.after_aggregation = after_aggregation,
		.before_terminate = before_terminate,
	};
	return ctx;
}

static struct damon_target *target_of(const struct pcc_process *p)
{
	struct damon_target *target;

	damon_for_each_target(target, monitor)
		if (pid_nr(target->pid) == p->pid)
			return target;
	return NULL;
}

/* Makes the monitor's targets the round's processes. */
static void follow_processes(struct pcc_round *round)
{
	struct damon_target *target, *next;
	struct pcc_process *p;
	bool added = false;
	struct pid *pid;

	damon_for_each_target_safe(target, next, monitor) {
		if (pid_has_task(target->pid, PIDTYPE_PID))
			continue;
		put_pid(target->pid);
		damon_destroy_target(target);
	}
	pcc_for_each_process(p, round) {
		if (test_bit(MMF_DISABLE_THP, &p->mm->flags) || target_of(p))
			continue;
		/* The process may have gone since the round began. */
		pid = find_get_pid(p->pid);
		target = pid ? damon_new_target() : NULL;
		if (!target) {
			put_pid(pid);
			continue;
		}
		target->pid = pid;
		damon_add_target(monitor, target);
		added = true;
	}
	if (added && monitor->kdamond) {
		monitor->ops.init(monitor);
		monitor->ops.prepare_access_checks(monitor);
	}
}

/* Lists the regions of 4KB pages that overlap @r, if it is hot. */
static void list_hot(struct pcc_round *round, struct pcc_candidate c, struct damon_region *r)
{
	if (100 * r->last_nr_accesses < damon_hot_percent * damon_aggregation)
		return;
	for (c.addr = r->ar.start & PMD_MASK; pcc_next_region(&c, r->ar.end); c.addr += PMD_SIZE) {
		unsigned long bytes = min(c.addr + PMD_SIZE, r->ar.end) - max(c.addr, r->ar.start);

		/* The score is the accessed bits that sampling all of its pages would find. */
		c.score = r->last_nr_accesses * PHYS_PFN(bytes);
		if (!c.huge)
			pcc_list_add(&round->small, c);
	}
}

/* Lists the huge pages that lie wholly in @r, if it is cold. */
static void list_cold(struct pcc_round *round, struct pcc_candidate c, struct damon_region *r)
{
	unsigned long end = r->ar.end & PMD_MASK;

	if (r->last_nr_accesses || r->age * damon_aggregation * damon_sample_ms < damon_cold_ms)
		return;
	for (c.addr = ALIGN(r->ar.start, PMD_SIZE); pcc_next_region(&c, end); c.addr += PMD_SIZE)
		if (c.huge)
			pcc_list_add(&round->huge, c);
}

static void each_region(struct pcc_round *round,
			void (*visit)(struct pcc_round *round, struct pcc_candidate c,
				      struct damon_region *r))
{
	struct damon_target *target;
	struct damon_region *r;
	struct pcc_process *p;

	pcc_for_each_process(p, round) {
		target = target_of(p);
		if (!target)
			continue;
		damon_for_each_region(r, target)
			visit(round, (struct pcc_candidate) { .process = p }, r);
	}
}

/* A 2MB region is hot if its parts are so on average. */
static void keep_hot(struct pcc_list *list)
{
	struct pcc_candidate *c;

	pcc_list_merge(list);
	pcc_for_each(c, list)
		if (100 * c->score < damon_hot_percent * damon_aggregation * HPAGE_PMD_NR)
			c->score = 0;
	pcc_list_drop_idle(list);
}

static bool demote_cold(struct pcc_round *round, const struct pcc_candidate *c)
{
	if (!round->huge.nr)
		each_region(round, list_cold);
	while (round->huge.nr)
		if (pcc_give_way(&round->huge.items[--round->huge.nr], "cold") == PCC_DONE)
			return true;
	return false;
}

static void damon_round(struct pcc_round *round)
{
	guard(mutex)(&monitor_lock);
	monitor = monitor ?: new_monitor();
	if (!monitor)
		return;
	follow_processes(round);
	if (!monitor->kdamond)
		damon_start(&monitor, 1, false);
	if (!aggregated)
		return;
	aggregated = false;
	each_region(round, list_hot);
	keep_hot(&round->small);
	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, demote_cold);
}

/* The first round starts kdamond, and kdamond starts the others. */
static unsigned int damon_period(u64 round)
{
	return round ? U16_MAX : 0;
}

static struct pcc_policy damon = {
	.name = "damon",
	.period = damon_period,
	.round = damon_round,
	.pulse = &damon_sample_ms,
};
PCC_POLICY(damon, .ignores = "os.giant_");
