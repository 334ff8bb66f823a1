// SPDX-License-Identifier: GPL-2.0
/* Counts the pages that the kernel has cleared, copied and compacted, and the blocks it mixed. */
#include <linux/pcc/pages.h>

#include "alloc.h"
#include "core/core.h"

DEFINE_PER_CPU(unsigned long, pcc_zeroed_pages);
EXPORT_PER_CPU_SYMBOL(pcc_zeroed_pages);
DEFINE_PER_CPU(unsigned long, pcc_copied_pages);
EXPORT_PER_CPU_SYMBOL(pcc_copied_pages);
static DEFINE_PER_CPU(unsigned long, compacted);

PCC_GAUGE(zeroed_bytes, PFN_PHYS(pcc_sum_of_cores(&pcc_zeroed_pages)));
PCC_GAUGE(copied_bytes, PFN_PHYS(pcc_sum_of_cores(&pcc_copied_pages)));
PCC_GAUGE(compacted_pages, pcc_sum_of_cores(&compacted));

void pcc_count_compacted(unsigned int pages)
{
	this_cpu_add(compacted, pages);
}

PCC_COUNTER(hybrids_made);

void pcc_count_hybrid(void)
{
	pcc_count(&hybrids_made);
}
