// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the 1GB regions that would gain from a 1GB page (section 3.2.3 of the
 * paper). The advice is logged, and with giant_pages it is followed too.
 */
#include "core.h"

enum { ADVISE_BY_RATIO, ADVISE_BY_HUGE_WALKS };

/*
 * The rule for advice. With 0, a 1GB region is advised if it has at least 512
 * times the walks of each 2MB region in it. With 1, the 1GB PCC counts only
 * walks that end at a 2MB page, and the regions that it reports are advised.
 * Set it before 'enabled'. The default is 0.
 */
static u64 giant_policy = ADVISE_BY_RATIO;
PCC_TUNABLE(giant_policy, ADVISE_BY_RATIO, ADVISE_BY_HUGE_WALKS);

/*
 * The fewest walks that a 1GB region must have in a round to be advised. The
 * default is 1024, which is twice the walks of touching each of its 2MB pages
 * once.
 */
static u64 giant_min_walks = 2 * PTRS_PER_PMD;
PCC_TUNABLE(giant_min_walks, 1, U64_MAX);

/* With 1, each advised region is promoted before the policy's round. The default is 0. */
static u64 giant_pages;
PCC_TUNABLE(giant_pages, 0, 1);

PCC_COUNTER(giant_advice);

/* ops/giant.c sets this at boot. */
void (*pcc_follow_advice)(const struct pcc_candidate *region);
static bool advised;

u64 pcc_1gb_control_bits(void)
{
	return giant_policy == ADVISE_BY_HUGE_WALKS ? PCC_CONTROL_HUGE_ONLY : 0;
}

static bool has_hot_spot(struct pcc_list *list, const struct pcc_candidate *region)
{
	struct pcc_candidate *c;

	pcc_for_each(c, list)
		if (c->process == region->process && (c->addr & PUD_MASK) == region->addr &&
		    c->score > region->score / PTRS_PER_PMD)
			return true;
	return false;
}

/* Logs the round's advice, unless it has been given already. */
void pcc_advise_giant(struct pcc_round *round)
{
	bool by_ratio = giant_policy == ADVISE_BY_RATIO;
	struct pcc_candidate *region;

	if (advised)
		return;
	advised = true;
	pcc_for_each(region, &round->giant) {
		if (region->score < giant_min_walks)
			continue;
		if (by_ratio && (has_hot_spot(&round->small, region) ||
				 has_hot_spot(&round->huge, region)))
			continue;
		pcc_count(&giant_advice);
		pcc_log(PCC_EVENT_ADVISE, region->process->pid, region->addr,
			region->score, by_ratio ? "ratio" : "huge_walks");
		if (giant_pages)
			pcc_follow_advice(region);
	}
}
EXPORT_SYMBOL_GPL(pcc_advise_giant);

/* Advice that is to be followed must not wait for a policy to ask for it. */
void pcc_begin_advice(struct pcc_round *round)
{
	advised = false;
	if (!giant_pages)
		return;
	pcc_rank(round, &round->giant, PCC_HIGHEST_SCORE);
	pcc_advise_giant(round);
}
