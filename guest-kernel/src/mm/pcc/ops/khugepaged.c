// SPDX-License-Identifier: GPL-2.0
/*
 * Runs khugepaged's own scanner at its default rate, as a policy's rounds. Ticks
 * take the place of seconds, so that a shorter interval speeds it up as much as
 * it does the other policies.
 */
#include <linux/swap.h>

#include "ops.h"

/* Linux's defaults: so many pages, and then a sleep of so many ticks. */
#define PAGES_TO_SCAN 4096
#define SCAN_SLEEP 10
#define ALLOC_SLEEP 60

/*
 * The ticks from one round to the next. The default is 10. A round scans more
 * pages after a longer sleep, so the rate stays Linux's.
 */
static u64 khugepaged_ticks = SCAN_SLEEP;
PCC_TUNABLE(khugepaged_ticks, 1, ALLOC_SLEEP);

PCC_COUNTER(khugepaged_promotions);

unsigned int pcc_khugepaged_period(u64 round)
{
	return round ? khugepaged_ticks : pcc_first_period(khugepaged_ticks);
}
EXPORT_SYMBOL_GPL(pcc_khugepaged_period);

void pcc_khugepaged_round(struct pcc_round *round)
{
	static u64 asleep_until;
	unsigned int progress = 0, pages = PAGES_TO_SCAN * khugepaged_ticks / SCAN_SLEEP;
	int ret = 0;

	if (!round->number)
		asleep_until = 0;
	if (round->number < asleep_until)
		return;

	lru_add_drain_all();
	while (progress < pages && ret >= 0 && pcc_reserve()) {
		ret = pcc_khugepaged_step(&progress);
		pcc_unreserve();
		if (ret > 0)
			pcc_count(&khugepaged_promotions);
	}
	if (ret == -ENOMEM)
		asleep_until = round->number + ALLOC_SLEEP / khugepaged_ticks;
}
EXPORT_SYMBOL_GPL(pcc_khugepaged_round);
