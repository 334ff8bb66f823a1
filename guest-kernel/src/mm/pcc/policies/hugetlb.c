// SPDX-License-Identifier: GPL-2.0
/*
 * Reserves explicit huge pages ahead, with no budget or fragmentation. For your own
 * program, it reserves half of each node's memory, and glibc's malloc takes pages
 * from that pool. For a shipped workload, each node gets all the pages that it
 * needs if there is room, and otherwise a share of them.
 */
#include "policy.h"

/* The size of the pages that the hugetlb policy reserves. */
PCC_SETTING(hugetlb_size, "hugetlb.size", 0, .choices = "2M 1G");

static struct pcc_policy hugetlb = { .name = "hugetlb" };
PCC_POLICY(hugetlb,
	   .explicit_pages = true,
	   .explicit_giant = hugetlb_size,
	   .ignores = "os.fault os.budget os.fragmentation");
