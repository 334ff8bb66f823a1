// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes the regions that stay hot in the PCC, and demotes those that go
 * cold.
 *
 * Unlike the paper's policy, this one can run for a program's whole life. A
 * dump shows mostly the latest walks, so any region that a sequential scan is
 * crossing looks hot. A region is therefore promoted only after several hot
 * rounds in a row. The PCC cannot see a huge page go cold, so accessed bits are
 * scanned for that. When there is no room for a candidate, a huge page that was
 * not touched for a whole round is demoted.
 */
#include "policy.h"

/* The rounds in a row for which a region must be hot to be promoted. The default is 3. */
static u64 adaptive_persistence = 3;
PCC_TUNABLE(adaptive_persistence, 1, 1000);

/*
 * The walks that a region must have in a round to be hot. The default is 1024,
 * which is twice the walks of one pass over its 4KB pages.
 */
static u64 adaptive_min_walks = 1024;
PCC_TUNABLE(adaptive_min_walks, 1, U64_MAX);

static void note_if_cold(struct pcc_round *round, struct pcc_candidate page,
			 struct pcc_usage usage)
{
	if (!usage.accessed)
		pcc_list_add(&round->huge, page);
}

static bool demote_cold(struct pcc_round *round, const struct pcc_candidate *c)
{
	while (round->huge.nr)
		if (pcc_demote(&round->huge.items[--round->huge.nr], "cold") == PCC_DONE)
			return true;
	return false;
}

static void adaptive_round(struct pcc_round *round)
{
	struct pcc_candidate *c, *kept = round->small.items;
	struct pcc_process *p;

	pcc_advise_giant(round);
	pcc_for_each(c, &round->small) {
		struct pcc_memo *streak;

		if (c->score < adaptive_min_walks)
			continue;
		streak = pcc_memo(round, c);
		if (streak && ++streak->value[0] >= adaptive_persistence)
			*kept++ = *c;
	}
	round->small.nr = kept - round->small.items;
	pcc_forget_before(round->number);

	round->huge.nr = 0;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_HUGE | PCC_SCAN_CLEAR, note_if_cold);

	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, demote_cold);
}

static struct pcc_policy adaptive = {
	.name = "pcc-adaptive",
	.tracks = true,
	.round = adaptive_round,
};
PCC_POLICY(adaptive);
