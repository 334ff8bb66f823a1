// SPDX-License-Identifier: GPL-2.0
/*
 * The boot option pccsim.pcid tells Linux that the processor has PCIDs. CPUID does
 * not say so, since a kernel without our patches would then set CR4.PCIDE, and fault.
 */
#include <linux/cpufeature.h>
#include <linux/pcc/pcid.h>

#include "sim.h"

static_assert(PCC_CR3_NOFLUSH == PCC_CR3_KEEP);

static int __init use_pcids(char *unused)
{
	setup_force_cpu_cap(X86_FEATURE_PCID);
	return 0;
}
early_param("pccsim.pcid", use_pcids);
