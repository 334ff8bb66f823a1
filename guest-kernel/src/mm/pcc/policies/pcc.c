// SPDX-License-Identifier: GPL-2.0
/* Promotes the regions that the PCC ranks highest. This is section 3.3 of the paper. */
#include "policy.h"

/* 1 also promotes regions that entered the PCC and had no more walks. The default is 0. */
static u64 promote_zero_count;
PCC_TUNABLE(promote_zero_count, 0, 1);

/* 1 demotes a huge page when a candidate has no room (section 3.3.3). The default is 0. */
static u64 demotion;
PCC_TUNABLE(demotion, 0, 1);

/*
 * A region that still causes many walks as a 2MB page gains little from being
 * one. This demotes the huge page with the most walks, among those that have
 * fewer than the candidate.
 */
static bool demote_worst(struct pcc_round *round, const struct pcc_candidate *c)
{
	struct pcc_candidate *page, *worst = NULL;

	pcc_for_each(page, &round->huge)
		if (page->score && page->score < c->score &&
		    page->process->biased <= c->process->biased &&
		    (!worst || page->score > worst->score))
			worst = page;
	if (!worst)
		return false;

	struct pcc_candidate victim = *worst;

	worst->score = 0;
	return pcc_demote(&victim, "walks") == PCC_DONE;
}

static void pcc_round(struct pcc_round *round)
{
	pcc_advise_giant(round);
	if (!promote_zero_count)
		pcc_list_drop_idle(&round->small);
	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, demotion ? demote_worst : NULL);
}

static struct pcc_policy pcc = {
	.name = "pcc",
	.tracks = true,
	.round = pcc_round,
};
PCC_POLICY(pcc);
