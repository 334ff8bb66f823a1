// SPDX-License-Identifier: GPL-2.0
/*
 * Is `thp`, but its faults and its scan try a 1GB page first. This is Trident
 * (chapter 4 of Panwar's thesis, IISc 2022).
 */
#include "policy.h"

/* Let a fault map a 1GB page. Otherwise only the scan makes them. */
PCC_SETTING(trident_faults, "trident.faults", true);

/* How many free gigabytes of each node to keep zeroed for those faults. */
PCC_SETTING(trident_prezero, "trident.prezero", 2, .unit = "gigabytes", .max = 1024);

static void list_giant(struct pcc_round *round, bool touched)
{
	struct pcc_process *p;

	round->giant.nr = 0;
	pcc_for_each_process(p, round)
		pcc_list_giant(p, touched, &round->giant);
}

/* The thesis gives no rates. We assume one gigabyte zeroed, and one promoted, in a round. */
static void trident_round(struct pcc_round *round)
{
	struct pcc_candidate *c;

	list_giant(round, false);
	if (round->giant.nr)
		pcc_prezero_giant(round->giant.items);

	list_giant(round, true);
	pcc_for_each(c, &round->giant)
		if (pcc_promote_giant(c) == PCC_DONE)
			break;
	pcc_khugepaged_round(round);
}

static struct pcc_policy trident = {
	.name = "trident",
	.period = pcc_khugepaged_period,
	.round = trident_round,
};
PCC_POLICY(trident,
	   .faults = "huge base",
	   .starts_with_process = true,
	   .khugepaged = true,
	   .giant_pages = true,
	   .giant_faults = trident_faults,
	   .giant_pool = trident_prezero,
	   .reads = "");
