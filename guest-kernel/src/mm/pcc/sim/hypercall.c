// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's half of the virtualised PCC. A huge page saves TLB misses only if
 * the host backs it with one too, so the guest asks for that after each promotion.
 * The host is modelled, so an MSR stands for the hypercall instruction.
 */
#include <asm/msr.h>

#include "../../internal.h"
#include "sim.h"

/* 1 makes the request. The default is 0. */
static u64 hypercall;
PCC_TUNABLE(hypercall, 0, 1);

/* Needs the mmap lock. */
void pcc_tell_host(struct mm_struct *mm, unsigned long addr)
{
	pmd_t *pmd = READ_ONCE(hypercall) && pcc_present() ? mm_find_pmd(mm, addr) : NULL;
	pmd_t entry = pmd ? pmdp_get_lockless(pmd) : __pmd(0);

	if (pmd_present(entry) && pmd_trans_huge(entry))
		wrmsrl(PCC_MSR_HYPERCALL, PFN_PHYS(pmd_pfn(entry)));
}
