// SPDX-License-Identifier: GPL-2.0
/*
 * Is Linux's transparent huge pages, with huge faults and khugepaged. `enabled` is
 * at `always`, and `os.tuning` gives the rest.
 */
#include "policy.h"

static struct pcc_policy thp = {
	.name = "thp",
	.period = pcc_khugepaged_period,
	.round = pcc_khugepaged_round,
};
PCC_POLICY(thp, .faults = "huge base", .khugepaged = true, .reads = "");
