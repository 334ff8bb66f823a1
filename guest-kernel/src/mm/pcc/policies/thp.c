// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes as Linux does, with huge faults and khugepaged. Trident is the same,
 * except that its faults and its scan try a 1GB page first.
 *
 * Linux's own transparent_hugepage/enabled file turns the huge faults on. This
 * file runs khugepaged's own scanner at its default rate, with ticks in place
 * of seconds, so that a shorter interval speeds it up as much as it does the
 * other policies.
 */
#include <linux/pcc.h>
#include <linux/swap.h>

#include "policy.h"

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

static unsigned int thp_period(u64 round)
{
	return round ? khugepaged_ticks : pcc_first_period(khugepaged_ticks);
}

static void thp_round(struct pcc_round *round)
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

static struct pcc_policy thp = {
	.name = "thp",
	.period = thp_period,
	.round = thp_round,
};
PCC_POLICY(thp);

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
	thp_round(round);
}

static struct pcc_policy trident = {
	.name = "trident",
	.period = thp_period,
	.round = trident_round,
};
PCC_POLICY(trident);
