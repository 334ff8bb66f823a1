// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes the regions in which scans of accessed bits find the most pages in use.
 * This is HawkEye (Panwar, Bansal and Gopinath, ASPLOS 2019). It clears each
 * region's accessed bits, counts those that are set again one tick later, and ranks
 * regions by the moving average. Its huge faults are `os.fault=huge`.
 *
 * It takes two rounds in each interval, one to clear and one to count. The average
 * puts each region in one of ten lists. The highest list is promoted first, and
 * processes take turns within a list.
 */
#include <linux/swap.h>

#include "policy.h"

#define LIST_WIDTH 50		/* accessed pages */
#define LISTS 10
#define ONE 1024		/* the average's fixed-point unit */
#define BLOAT_START 85		/* percent of memory allocated */
#define BLOAT_STOP 70
#define MIN_OVERHEAD 2		/* percent of cycles in walks */

/* The most promotions in one round. The PCC paper gave HawkEye 8, and pcc 128. */
PCC_SETTING(hawkeye_regions, "hawkeye.regions", 8, .unit = "regions", .max = 1 << 20);

/* The weight of the newest scan in each region's moving average. */
PCC_SETTING(hawkeye_weight, "hawkeye.weight", 10, .unit = "percent", .min = 1, .max = 100);

/* How many zeroed pages to keep ready for huge faults. */
PCC_SETTING(hawkeye_prezero, "hawkeye.prezero", 0, .unit = "2MB pages", .max = 1024);

/* When memory is short, split a huge page that has so many all-zero pages. 0 means never. */
PCC_SETTING(hawkeye_bloat_pages, "hawkeye.bloat_pages", 0, .unit = "4KB pages", .max = 512);

/*
 * What hawkeye-pmu assumes that a walk costs, when the engine has no timing. It
 * then also assumes one cycle for an instruction.
 */
PCC_SETTING(hawkeye_walk_cycles, "hawkeye.walk_cycles", 22, .unit = "cycles", .min = 1,
	    .max = 10000);

static unsigned int hawkeye_period(u64 round)
{
	if (!round)
		return pcc_first_period(PCC_TICKS_PER_INTERVAL) - 1;
	return round % 2 ? 1 : PCC_TICKS_PER_INTERVAL - 1;
}

static void rate_region(struct pcc_round *round, struct pcc_candidate region,
			struct pcc_usage usage)
{
	struct pcc_memo *memo = pcc_memo(round, &region);
	u64 old, weight;

	if (!memo)
		return;
	/* value[0] is the average, and value[1] says that there is one. */
	old = memo->value[0];
	weight = memo->value[1] ? hawkeye_weight : 100;
	memo->value[0] = (old * (100 - weight) + usage.accessed * ONE * weight) / 100;
	memo->value[1] = true;
	if (memo->value[0] < ONE)
		return;

	/* The rank breaks ties in a list: regions whose average is falling go last. */
	region.score = min(memo->value[0] / ONE / LIST_WIDTH, LISTS - 1);
	region.rank = region.process->turns++ + (memo->value[0] < old ? INT_MAX : 0);
	pcc_list_add(&round->small, region);
}

static void list_huge(struct pcc_round *round, struct pcc_candidate page,
		      struct pcc_usage usage)
{
	pcc_list_add(&round->huge, page);
}

static unsigned int percent_allocated(void)
{
	return 100 - 100 * nr_free_pages() / totalram_pages();
}

static void recover_bloat(struct pcc_round *round)
{
	struct pcc_candidate *page;
	struct pcc_process *p;

	if (!hawkeye_bloat_pages || percent_allocated() <= BLOAT_START)
		return;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_HUGE, list_huge);
	/* Go from the end, so that the process with the least overhead loses first. */
	pcc_rank(round, &round->huge, PCC_HIGHEST_SCORE);
	while (round->huge.nr && percent_allocated() >= BLOAT_STOP) {
		page = &round->huge.items[--round->huge.nr];
		if (pcc_zero_subpages(page) >= hawkeye_bloat_pages)
			pcc_trim(page);
	}
}

static unsigned int overhead_percent(const struct pcc_space *usage)
{
	if (usage->cycles)
		return 100 * usage->walk_cycles / usage->cycles;
	if (usage->instructions)
		return 100 * usage->walks * hawkeye_walk_cycles /
		       (usage->instructions + usage->walks * hawkeye_walk_cycles);
	return 0;
}

static void run(struct pcc_round *round, bool pmu)
{
	bool counting = round->number % 2;
	struct pcc_process *p;

	pcc_for_each_process(p, round) {
		if (!counting) {
			pcc_scan(round, p, PCC_SCAN_SMALL | PCC_SCAN_CLEAR, NULL);
			continue;
		}
		p->turns = 0;
		p->priority = pmu ? overhead_percent(&p->usage) : 0;
		if (!pmu || p->priority >= MIN_OVERHEAD)
			pcc_scan(round, p, PCC_SCAN_SMALL, rate_region);
	}
	if (!counting)
		return;
	pcc_forget_before(round->number);
	pcc_rank(round, &round->small, PCC_HIGHEST_SCORE);
	pcc_promote_best(round, hawkeye_regions, NULL);
	recover_bloat(round);
	pcc_prezero(hawkeye_prezero);
}

static void hawkeye_round(struct pcc_round *round)
{
	run(round, false);
}

static void hawkeye_pmu_round(struct pcc_round *round)
{
	run(round, true);
}

static struct pcc_policy hawkeye = {
	.name = "hawkeye",
	.period = hawkeye_period,
	.round = hawkeye_round,
};
PCC_POLICY(hawkeye, .reads = "os.promotion_bias_process vm.hypercall");

/*
 * Is `hawkeye`, but starts with the process that loses the largest share of its
 * cycles to page walks.
 */
static struct pcc_policy hawkeye_pmu = {
	.name = "hawkeye-pmu",
	.period = hawkeye_period,
	.round = hawkeye_pmu_round,
};
PCC_POLICY(hawkeye_pmu, .reads = "os.promotion_bias_process vm.hypercall");
