// SPDX-License-Identifier: GPL-2.0
/*
 * Tells the simulator what kind of memory each of a workload's mappings holds,
 * so that it can divide the page walks by kind. A mapping is reported just
 * before it shrinks or is unmapped, and at the end of the region of interest.
 */
#include <asm/msr.h>

#include "sim.h"

/* 1 once a mapping has been reported that covers a whole 1GB region. */
static bool giant_mappable;
PCC_GAUGE(giant_mappable, READ_ONCE(giant_mappable));

static void report(struct mm_struct *mm, unsigned long start, unsigned long end, u64 kind)
{
	struct pcc_area *area;

	if (start >= end)
		return;
	area = pcc_area(get_cpu());
	area->range[0] = start;
	area->range[1] = end;
	/* The simulator reads the range straight from memory. */
	mb();
	wrmsrl(PCC_MSR_MAPPING, __pa(mm->pgd) | kind);
	put_cpu();
}

static void report_vma(struct vm_area_struct *vma)
{
	struct mm_struct *mm = vma->vm_mm;

	if (pcc_can_be_giant(vma, ALIGN(vma->vm_start, PUD_SIZE)))
		WRITE_ONCE(giant_mappable, true);
	if (!pcc_can_be_huge(vma)) {
		report(mm, vma->vm_start, vma->vm_end, PCC_MEMORY_FILE);
		return;
	}
	report(mm, ALIGN(vma->vm_start, PMD_SIZE), vma->vm_end & PMD_MASK,
	       vma_thp_disabled(vma, vma->vm_flags) ? PCC_MEMORY_OPTED_OUT :
	       vma_is_anonymous(vma) ? PCC_MEMORY_PRIVATE : PCC_MEMORY_SHARED);
	/* A walk is counted once, so this gets only those at the unaligned ends. */
	report(mm, vma->vm_start, vma->vm_end, PCC_MEMORY_PARTIAL);
}

/* Reports all of each mapping that the range touches. Needs the mmap lock. */
void pcc_report_mappings(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	VMA_ITERATOR(vmi, mm, start);
	struct vm_area_struct *vma;

	if (!mm->pcc_workload)
		return;
	for_each_vma_range(vmi, vma, end) {
		/* A fork that failed leaves this entry where it stopped copying. */
		if (xa_is_zero(vma))
			break;
		report_vma(vma);
	}
}

void pcc_exit_mm(struct mm_struct *mm)
{
	pcc_report_mappings(mm, 0, TASK_SIZE_MAX);
}

static ssize_t report_mappings_store(struct kobject *kobj, struct kobj_attribute *attr,
				     const char *buf, size_t count)
{
	if (!sysfs_streq(buf, "1"))
		return -EINVAL;
	pcc_on_every_mm(pcc_exit_mm);
	return count;
}
PCC_FILE(report_mappings, WO);
