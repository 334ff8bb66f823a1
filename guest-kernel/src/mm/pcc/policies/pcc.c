// SPDX-License-Identifier: GPL-2.0
/* The paper's policy (section 3.3): promote what the PCCs rank highest. */
#include "policy.h"

/* Whether to promote entries that were inserted and never hit. Default: no. */
static u64 promote_zero_count;
PCC_TUNABLE(promote_zero_count, 0, 1);

/* Whether to demote when there is no room (section 3.3.3). Default: no. */
static u64 demotion;
PCC_TUNABLE(demotion, 0, 1);

/*
 * A 2MB page that still makes walks is poorly served by its size. The one that
 * makes the most gives way, if the candidate makes more.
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
	struct pcc_candidate *c, *kept = round->small.items;

	pcc_advise_giant(round);
	pcc_for_each(c, &round->small)
		if (c->score || promote_zero_count)
			*kept++ = *c;
	round->small.nr = kept - round->small.items;

	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, demotion ? demote_worst : NULL);
}

static struct pcc_policy pcc = {
	.name = "pcc",
	.tracks = true,
	.round = pcc_round,
};
PCC_POLICY(pcc);
