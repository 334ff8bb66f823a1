// SPDX-License-Identifier: GPL-2.0
/*
 * Linux as it ships: huge pages at fault time, which the stock 'enabled' file
 * turns on, and khugepaged. This is khugepaged's own scanner at its default
 * rate, run off the PCC's clock so that its periods shrink with its rivals'.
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
