// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes the regions that are mostly mapped. This is Ingens (Kwon and others,
 * OSDI 2016). It has no huge faults, and the process with the fewest huge pages
 * goes first. The original learns what is mapped from page faults, and this version
 * scans for it.
 */
#include "policy.h"

/* The share of a region's pages that must be mapped before Ingens promotes it. */
PCC_SETTING(ingens_utilisation, "ingens.utilisation", 90, .unit = "percent", .min = 1, .max = 100);

/*
 * A process's score falls by one for each huge page that it has, and for each
 * of its earlier candidates. The highest score thus always belongs to the
 * process with the fewest huge pages.
 */
static u64 next_score;

static void count_huge(struct pcc_round *round, struct pcc_candidate page,
		       struct pcc_usage usage)
{
	next_score--;
}

static void consider(struct pcc_round *round, struct pcc_candidate region,
		     struct pcc_usage usage)
{
	if (usage.present < PTRS_PER_PTE * ingens_utilisation / 100)
		return;
	region.score = next_score--;
	pcc_list_add(&round->small, region);
}

static void ingens_round(struct pcc_round *round)
{
	struct pcc_process *p;

	pcc_for_each_process(p, round) {
		next_score = U32_MAX;
		pcc_scan(round, p, PCC_SCAN_HUGE, count_huge);
		pcc_scan(round, p, PCC_SCAN_SMALL, consider);
	}
	pcc_rank(round, &round->small, PCC_HIGHEST_SCORE);
	pcc_promote_best(round, regions_to_promote, NULL);
}

static struct pcc_policy ingens = {
	.name = "ingens",
	.round = ingens_round,
};
PCC_POLICY(ingens, .reads = "os.regions_to_promote os.promotion_bias_process vm.hypercall");
