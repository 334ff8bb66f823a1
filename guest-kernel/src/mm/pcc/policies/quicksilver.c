// SPDX-License-Identifier: GPL-2.0
/*
 * Reserves, promotes in place at a threshold, and evacuates idle reservations. This
 * is Quicksilver (Zhu, Cox and Rixner, ATC 2020).
 *
 * The faults reserve and promote. The rounds are its daemons: once a tick, they
 * zero reservations ahead of their promotion, and evacuate idle ones to keep blocks
 * free.
 */
#include "policy.h"

/* The paper allows evacuation 1GB a second. We assume the same for zeroing. */
#define PAGES_A_TICK (SZ_1G >> PAGE_SHIFT)

/*
 * Whether the fault that reaches the threshold zeroes the rest of its
 * reservation, or a daemon does.
 */
PCC_SETTING(quicksilver_mode, "quicksilver.mode", 0, .choices = "sync async");

/* How many pages of a reservation must be in use before the rest are prepared. */
PCC_SETTING(quicksilver_threshold, "quicksilver.threshold", 64, .unit = "4KB pages", .min = 1,
	    .max = 512);

/* The free blocks that the daemon tries to keep, by evacuating idle reservations. */
PCC_SETTING(quicksilver_free_blocks, "quicksilver.free_blocks", 16, .unit = "2MB blocks",
	    .max = 1 << 20);

/* How long a reservation must have been idle before it is evacuated. */
PCC_SETTING(quicksilver_idle_ticks, "quicksilver.idle_ticks", 5, .unit = "ticks", .min = 1,
	    .max = 1 << 20);

/* The first round is at once, since memory may be fragmented already. */
static unsigned int quicksilver_period(u64 round)
{
	return round ? 1 : 0;
}

static void quicksilver_round(struct pcc_round *round)
{
	if (quicksilver_mode)
		pcc_prepare_reservations(quicksilver_threshold, PAGES_A_TICK);
	pcc_evacuate_idle(quicksilver_free_blocks, quicksilver_idle_ticks, PAGES_A_TICK);
}

static struct pcc_policy quicksilver = {
	.name = "quicksilver",
	.period = quicksilver_period,
	.round = quicksilver_round,
};
PCC_POLICY(quicksilver,
	   .faults = "reserve",
	   .starts_with_process = true,
	   .threshold = quicksilver_threshold,
	   .waits_for_zeroing = quicksilver_mode,
	   .reads = "");
