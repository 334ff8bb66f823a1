// SPDX-License-Identifier: GPL-2.0
/*
 * churn: not a way to run programs faster, but to test the core. Each round it
 * demotes a seeded random half of the huge pages and promotes half of the rest.
 */
#include <linux/prandom.h>

#include "policy.h"

static u64 churn_seed = 1;
PCC_TUNABLE(churn_seed, 0, U64_MAX);

static struct rnd_state dice;

static void pick(struct pcc_round *round, struct pcc_candidate region,
		 struct pcc_usage usage)
{
	if (prandom_u32_state(&dice) & 1)
		pcc_list_add(region.huge ? &round->huge : &round->small, region);
}

static void churn_round(struct pcc_round *round)
{
	struct pcc_candidate *c;
	struct pcc_process *p;

	if (!round->number)
		prandom_seed_state(&dice, churn_seed);
	round->huge.nr = 0;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_SMALL | PCC_SCAN_HUGE | PCC_SCAN_CLEAR, pick);
	pcc_for_each(c, &round->huge) {
		/* Looking for zero pages is very slow under KASAN, so it is rarer there. */
		if (prandom_u32_state(&dice) % (IS_ENABLED(CONFIG_KASAN) ? 64 : 4))
			pcc_demote(c, "churn");
		else
			pcc_trim(c);
	}
	/* The PCC's candidates are still on the list, stale ones and all. */
	pcc_promote_best(round, regions_to_promote, NULL);
}

static struct pcc_policy churn = {
	.name = "churn",
	.tracks = true,
	.round = churn_round,
};
PCC_POLICY(churn);
