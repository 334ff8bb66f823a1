// SPDX-License-Identifier: GPL-2.0
/*
 * Gives huge pages from the first fault, with no budget or fragmentation. Every
 * whole, aligned 2MB region of anonymous, shared or tmpfs memory, of code, or of a
 * read-only file gets one from its first use, and the heap grows by whole regions.
 * Where a fault alone would leave 4KB pages, as on a stack or after a fork, the
 * kernel promotes the region before the next user instruction. A program's request
 * for no huge pages is ignored. If the kernel ever finds no free 2MB block, this
 * policy would be no bound, so the run fails with `out-of-memory`.
 */
#include "policy.h"

static struct pcc_policy ideal = { .name = "ideal" };
PCC_POLICY(ideal,
	   .faults = "huge",
	   .eager = true,
	   .ignores = "os.fault os.budget os.fragmentation");
