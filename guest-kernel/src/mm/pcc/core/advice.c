// SPDX-License-Identifier: GPL-2.0
/*
 * Advice on 1GB pages (section 3.2.3 of the paper). Linux has no transparent
 * 1GB pages, so candidates are only logged.
 */
#include "core.h"

enum { GIANT_BY_RATIO, GIANT_BY_HUGE_WALKS };

/*
 * 0, the default: advise a 1GB region whose walks are at least 512 times those
 * of each 2MB region in it. 1: let only walks to 2MB pages train the 1GB PCC,
 * and advise what it reports. Takes effect when 'enabled' is set.
 */
static u64 giant_policy = GIANT_BY_RATIO;
PCC_TUNABLE(giant_policy, GIANT_BY_RATIO, GIANT_BY_HUGE_WALKS);

/*
 * The fewest walks in a round that earn advice. Default: 1024, twice what
 * touching each 2MB page once would make.
 */
static u64 giant_min_walks = 2 * PTRS_PER_PMD;
PCC_TUNABLE(giant_min_walks, 1, U64_MAX);

PCC_COUNTER(giant_advice);

u64 pcc_1gb_control_bits(void)
{
	return giant_policy == GIANT_BY_HUGE_WALKS ? PCC_CONTROL_HUGE_ONLY : 0;
}

static bool has_hot_spot(struct pcc_list *list, const struct pcc_candidate *giant)
{
	struct pcc_candidate *c;

	pcc_for_each(c, list)
		if (c->process == giant->process && (c->addr & PUD_MASK) == giant->addr &&
		    c->score > giant->score / PTRS_PER_PMD)
			return true;
	return false;
}

void pcc_advise_giant(struct pcc_round *round)
{
	bool by_ratio = giant_policy == GIANT_BY_RATIO;
	struct pcc_candidate *giant;

	pcc_for_each(giant, &round->giant) {
		if (giant->score < giant_min_walks)
			continue;
		if (by_ratio && (has_hot_spot(&round->small, giant) ||
				 has_hot_spot(&round->huge, giant)))
			continue;
		pcc_count(&giant_advice);
		pcc_log(PCC_EVENT_ADVISE, giant->process->pid, giant->addr,
			giant->score, by_ratio ? "ratio" : "huge_walks");
	}
}
EXPORT_SYMBOL_GPL(pcc_advise_giant);
