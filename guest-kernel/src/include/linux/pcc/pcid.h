/* SPDX-License-Identifier: GPL-2.0 */
/* How Linux's PCIDs reach the simulated TLBs. mm/pcc/sim/pcid.c turns them on. */
#ifndef _LINUX_PCC_PCID_H
#define _LINUX_PCC_PCID_H

/* PCC_CR3_KEEP in pcc_abi.h */
#define PCC_CR3_NOFLUSH_BIT 10

#ifndef __ASSEMBLY__
#include <linux/bits.h>

#include <asm/special_insns.h>

#define PCC_CR3_NOFLUSH BIT_ULL(PCC_CR3_NOFLUSH_BIT)

/* What a real processor would give. */
static inline unsigned long pcc_read_cr3(void)
{
	return __read_cr3() & ~PCC_CR3_NOFLUSH;
}

void pcc_invpcid(unsigned long pcid, unsigned long addr);
#endif

#endif /* _LINUX_PCC_PCID_H */
