// SPDX-License-Identifier: GPL-2.0
/*
 * Reserves, and promotes what the PCC ranks highest in place. A region that has a
 * reservation is promoted without a copy. If a candidate has none and no block is
 * free, the reservation with the fewest walks is emptied for it, and that promotion
 * does copy. No paper has this policy.
 */
#include "policy.h"

static bool evacuate(struct pcc_round *round, const struct pcc_candidate *c)
{
	/* A free block is of no use once the budget is spent. */
	return pcc_budget_has_room() && pcc_evacuate_coldest(c);
}

static void reservation_round(struct pcc_round *round)
{
	pcc_list_drop_idle(&round->small);
	pcc_note_reserved_walks(round);
	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, evacuate);
}

static struct pcc_policy pcc_reservation = {
	.name = "pcc-reservation",
	.tracks = true,
	.round = reservation_round,
};
PCC_POLICY(pcc_reservation, .faults = "reserve", .ignores = "os.giant_");
