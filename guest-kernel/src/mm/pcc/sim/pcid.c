// SPDX-License-Identifier: GPL-2.0
/*
 * The boot option pccsim.pcid tells Linux that the processor has PCIDs. CPUID does
 * not say so, since a kernel without our patches would then set CR4.PCIDE, and fault.
 * pccsim.pti isolates page tables, in a kernel that has no other mitigation.
 */
#include <linux/cpufeature.h>
#include <linux/mm.h>
#include <linux/pcc/pcid.h>

#include <asm/tlb.h>

#include "sim.h"

static_assert(PCC_CR3_NOFLUSH == PCC_CR3_KEEP);

static int __init use_pcids(char *unused)
{
	setup_force_cpu_cap(X86_FEATURE_PCID);
	return 0;
}
early_param("pccsim.pcid", use_pcids);

static int __init isolate_tables(char *unused)
{
	setup_force_cpu_cap(X86_FEATURE_PTI);
	return 0;
}
early_param("pccsim.pti", isolate_tables);

/* Does what INVPCID would for one page, by borrowing the PCID for an INVLPG. */
void pcc_invpcid(unsigned long pcid, unsigned long addr)
{
	unsigned long cr3;

	guard(irqsave)();
	cr3 = __read_cr3() | PCC_CR3_NOFLUSH;
	write_cr3((cr3 & ~PCC_CR3_PCID) | pcid);
	invlpg(addr);
	write_cr3(cr3);
}
