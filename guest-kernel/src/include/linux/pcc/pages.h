/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks in highmem.h. mm/pcc/alloc/work.c defines their counts. */
#ifndef _LINUX_PCC_PAGES_H
#define _LINUX_PCC_PAGES_H

#include <linux/percpu.h>

DECLARE_PER_CPU(unsigned long, pcc_zeroed_pages);
DECLARE_PER_CPU(unsigned long, pcc_copied_pages);

static inline void pcc_count_zeroed(unsigned long pages)
{
	this_cpu_add(pcc_zeroed_pages, pages);
}

static inline void pcc_count_copied(void)
{
	this_cpu_inc(pcc_copied_pages);
}

#endif /* _LINUX_PCC_PAGES_H */
