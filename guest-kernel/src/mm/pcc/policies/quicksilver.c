// SPDX-License-Identifier: GPL-2.0
/*
 * Quicksilver's daemons (Zhu, Cox and Rixner, ATC 2020). Its faults reserve and
 * promote, as the files fault, reserve_threshold and reserve_async say. Once a
 * tick, this zeroes reservations ahead of their promotion, and evacuates idle
 * ones to keep blocks free.
 */
#include "policy.h"

/* The paper allows evacuation 1GB a second. We assume the same for zeroing. */
#define PAGES_A_TICK (SZ_1G >> PAGE_SHIFT)

/* Zero the rest of a reservation that has so many used frames. The default, 0, zeroes none. */
static u64 quicksilver_prepare;
PCC_TUNABLE(quicksilver_prepare, 0, PTRS_PER_PTE);

/* The free 2MB blocks to aim for. The default is 16, and 0 turns evacuation off. */
static u64 quicksilver_free_blocks = 16;
PCC_TUNABLE(quicksilver_free_blocks, 0, UINT_MAX);

/* The ticks for which a reservation must be idle to be evacuated. The default is the paper's 5. */
static u64 quicksilver_idle_ticks = 5;
PCC_TUNABLE(quicksilver_idle_ticks, 1, UINT_MAX);

/* The first round is at once, since memory may be fragmented already. */
static unsigned int quicksilver_period(u64 round)
{
	return round ? 1 : 0;
}

static void quicksilver_round(struct pcc_round *round)
{
	if (quicksilver_prepare)
		pcc_prepare_reservations(quicksilver_prepare, PAGES_A_TICK);
	pcc_evacuate_idle(quicksilver_free_blocks, quicksilver_idle_ticks, PAGES_A_TICK);
}

static struct pcc_policy quicksilver = {
	.name = "quicksilver",
	.period = quicksilver_period,
	.round = quicksilver_round,
};
PCC_POLICY(quicksilver);
