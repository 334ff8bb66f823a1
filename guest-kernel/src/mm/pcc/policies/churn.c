// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes and demotes at random, to test the kernel. Each round it demotes
 * about half of the huge pages, and promotes about half of the other regions.
 */
#include <linux/prandom.h>

#include "policy.h"

/* The seed of the random choices, which is read in the first round. The default is 1. */
static u64 churn_seed = 1;
PCC_TUNABLE(churn_seed, 0, U64_MAX);

static struct rnd_state random_state;

static void pick(struct pcc_round *round, struct pcc_candidate region,
		 struct pcc_usage usage)
{
	if (prandom_u32_state(&random_state) & 1)
		pcc_list_add(region.huge ? &round->huge : &round->small, region);
}

static void churn_round(struct pcc_round *round)
{
	struct pcc_candidate *c;
	struct pcc_process *p;

	if (!round->number)
		prandom_seed_state(&random_state, churn_seed);
	round->huge.nr = 0;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_SMALL | PCC_SCAN_HUGE | PCC_SCAN_CLEAR, pick);
	pcc_for_each(c, &round->huge) {
		/* Looking for zero pages is very slow under KASAN, so it is rarer there. */
		if (prandom_u32_state(&random_state) % (IS_ENABLED(CONFIG_KASAN) ? 64 : 4))
			pcc_demote(c, "churn");
		else
			pcc_trim(c);
	}
	/* The list still has the PCC's candidates, so stale ones are tested too. */
	pcc_promote_best(round, regions_to_promote, NULL);
}

static struct pcc_policy churn = {
	.name = "churn",
	.tracks = true,
	.round = churn_round,
};
PCC_POLICY(churn,
	   .seed = &churn_seed,
	   .reads = "os.regions_to_promote os.promotion_bias_process os.giant_ vm.hypercall");
