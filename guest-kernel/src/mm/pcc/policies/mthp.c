// SPDX-License-Identifier: GPL-2.0
/*
 * Gives Linux's multi-size pages, of `mthp.size`. A fault maps that many bytes with
 * 4KB entries. That saves faults, but it saves walks only if the TLBs coalesce
 * entries.
 */
#include "policy.h"

/* The size of the pages that faults map under mthp. It is a power of two. */
PCC_SETTING(mthp_size, "mthp.size", SZ_64K, .unit = "bytes", .min = SZ_16K, .max = SZ_1M,
	    .power_of_two = true);

static struct pcc_policy mthp = { .name = "mthp" };
PCC_POLICY(mthp, .faults = "base", .multi_size = mthp_size);
