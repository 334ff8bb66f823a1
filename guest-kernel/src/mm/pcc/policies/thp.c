// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes as Linux does, with huge faults and khugepaged.
 *
 * Linux's own transparent_hugepage/enabled file turns the huge faults on. This
 * file runs khugepaged's own scanner at its default rate, with ticks in place
 * of seconds, so that a shorter interval speeds it up as much as it does the
 * other policies.
 */
#include <linux/pcc.h>
#include <linux/swap.h>

#include "policy.h"

#define PAGES_TO_SCAN 4096
#define SCAN_SLEEP 10	/* ticks */
#define ALLOC_SLEEP 60	/* ticks */

PCC_COUNTER(khugepaged_promotions);

static unsigned int thp_period(u64 round)
{
	return SCAN_SLEEP;
}

static void thp_round(struct pcc_round *round)
{
	static u64 asleep_until;
	unsigned int progress = 0;
	int ret = 0;

	if (!round->number)
		asleep_until = 0;
	if (round->number < asleep_until)
		return;

	lru_add_drain_all();
	while (progress < PAGES_TO_SCAN && ret >= 0 && pcc_reserve()) {
		ret = pcc_khugepaged_step(&progress);
		pcc_unreserve();
		if (ret > 0)
			pcc_count(&khugepaged_promotions);
	}
	if (ret == -ENOMEM)
		asleep_until = round->number + ALLOC_SLEEP / SCAN_SLEEP;
}

static struct pcc_policy thp = {
	.name = "thp",
	.period = thp_period,
	.round = thp_round,
};
PCC_POLICY(thp);
