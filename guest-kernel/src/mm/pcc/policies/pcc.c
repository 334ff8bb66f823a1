// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes the regions that the PCC ranks highest. This is the policy of the
 * paper's section 3.3, which merges the dumps of all cores.
 */
#include "policy.h"

/* Let pcc also promote regions that entered the PCC and made no further walk. */
PCC_SETTING(promote_zero_count, "os.promote_zero_count", false);

/* Let pcc split a huge page to make room for a better candidate. */
PCC_SETTING(demotion, "os.demotion", false);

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

/*
 * Is `pcc`, but counts walks from samples of them, as Intel's PEBS takes. It needs
 * no new hardware.
 */
static struct pcc_policy pebs = {
	.name = "pebs",
	.tracks = true,
	.round = pcc_round,
};
PCC_POLICY(pebs, .sampler = "pebs");

/* Is `pcc`, but counts walks from samples of all instructions, as AMD's IBS takes. */
static struct pcc_policy ibs = {
	.name = "ibs",
	.tracks = true,
	.round = pcc_round,
};
PCC_POLICY(ibs, .sampler = "ibs");
