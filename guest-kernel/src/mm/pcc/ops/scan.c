// SPDX-License-Identifier: GPL-2.0
/* Scans page tables for present and accessed bits, for policies that need more than a dump. */
#include <linux/pagewalk.h>

#include <asm/tlbflush.h>

#include "../../internal.h"
#include "ops.h"

PCC_COUNTER(regions_scanned);

struct scan {
	struct pcc_round *round;
	struct pcc_process *process;
	unsigned int flags;
	pcc_visit_t visit;
	bool cleared;
};

static bool scan_huge(struct scan *scan, struct vm_area_struct *vma, pmd_t *pmd,
		      unsigned long addr, struct pcc_usage *usage)
{
	if (!(scan->flags & PCC_SCAN_HUGE) || !pmd_present(*pmd) ||
	    is_huge_zero_pmd(*pmd))
		return false;
	usage->present = HPAGE_PMD_NR;
	pcc_gather_bits(pmd);
	if (scan->flags & PCC_SCAN_CLEAR ? pmdp_test_and_clear_young(vma, addr, pmd) :
					   pmd_young(*pmd))
		usage->accessed = HPAGE_PMD_NR;
	return true;
}

static bool scan_small(struct scan *scan, struct vm_area_struct *vma, pmd_t *pmd,
		       unsigned long addr, struct pcc_usage *usage)
{
	spinlock_t *ptl;
	pte_t *pte;
	int i;

	if (!(scan->flags & PCC_SCAN_SMALL))
		return false;
	pte = pte_offset_map_lock(vma->vm_mm, pmd, addr, &ptl);
	if (!pte)
		return false;
	for (i = 0; i < PTRS_PER_PTE; i++) {
		pte_t entry = ptep_get(pte + i);

		if (!pte_present(entry) || pte_special(entry))
			continue;
		usage->present++;
		if (!pte_young(entry))
			continue;
		usage->accessed++;
		if (scan->flags & PCC_SCAN_CLEAR)
			ptep_test_and_clear_young(vma, addr + i * PAGE_SIZE, pte + i);
	}
	pte_unmap_unlock(pte, ptl);
	return true;
}

static int scan_pmd(pmd_t *pmd, unsigned long addr, unsigned long end,
		    struct mm_walk *walk)
{
	struct scan *scan = walk->private;
	struct pcc_candidate region = { .process = scan->process, .addr = addr };
	struct pcc_usage usage = {};
	spinlock_t *ptl;
	bool found;

	if (end - addr != PMD_SIZE)
		return 0;
	ptl = pmd_trans_huge_lock(pmd, walk->vma);
	if (ptl) {
		region.huge = true;
		found = scan_huge(scan, walk->vma, pmd, addr, &usage);
		spin_unlock(ptl);
	} else {
		found = scan_small(scan, walk->vma, pmd, addr, &usage);
	}
	if (!found)
		return 0;
	pcc_count(&regions_scanned);
	scan->cleared |= usage.accessed && (scan->flags & PCC_SCAN_CLEAR);
	if (scan->visit)
		scan->visit(scan->round, region, usage);
	cond_resched();
	return 0;
}

/* The accessed bits under a 1GB page say nothing, and the walk would demote it. */
static int skip_giant(pud_t *pud, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	if (pcc_is_giant(pudp_get(pud)))
		walk->action = ACTION_CONTINUE;
	return 0;
}

static int skip_vma(unsigned long start, unsigned long end, struct mm_walk *walk)
{
	return pcc_has_exited(walk->mm) || !pcc_can_be_huge(walk->vma) ||
	       vma_thp_disabled(walk->vma, walk->vma->vm_flags);
}

/**
 * pcc_scan - visit every whole 2MB region of a process's promotable memory, outside 1GB pages
 * @round:	passed on to @visit
 * @process:	whose memory
 * @flags:	PCC_SCAN_*
 * @visit:	optional; called for each region, in address order
 */
void pcc_scan(struct pcc_round *round, struct pcc_process *process,
	      unsigned int flags, pcc_visit_t visit)
{
	static const struct mm_walk_ops ops = {
		.pud_entry = skip_giant,
		.pmd_entry = scan_pmd,
		.test_walk = skip_vma,
		.walk_lock = PGWALK_RDLOCK,
	};
	struct scan scan = { round, process, flags, visit };

	pcc_activity(PCC_ACTIVITY_SCAN);
	mmap_read_lock(process->mm);
	walk_page_range(process->mm, 0, TASK_SIZE_MAX, &ops, &scan);
	/* Only a page walk sets an accessed bit again, and a TLB hit would avoid the walk. */
	if (scan.cleared)
		flush_tlb_mm(process->mm);
	mmap_read_unlock(process->mm);
	pcc_activity(PCC_ACTIVITY_POLICY);
}
EXPORT_SYMBOL_GPL(pcc_scan);

/*
 * Moves @region on to the first region, from its own address and below @end, that is
 * promotable and has something mapped. Returns whether there is one.
 */
bool pcc_next_region(struct pcc_candidate *region, unsigned long end)
{
	struct mm_struct *mm = region->process->mm;
	struct vm_area_struct *vma;

	VMA_ITERATOR(iterator, mm, region->addr);

	guard(rwsem_read)(&mm->mmap_lock);
	if (pcc_has_exited(mm) || region->addr >= end)
		return false;
	for_each_vma_range(iterator, vma, end) {
		unsigned long addr = max(region->addr, ALIGN(vma->vm_start, PMD_SIZE));

		if (vma_thp_disabled(vma, vma->vm_flags))
			continue;
		for (; addr < end && pcc_holds_region(vma, addr); addr += PMD_SIZE) {
			pmd_t *pmd = mm_find_pmd(mm, addr);
			pmd_t entry = pmd ? pmdp_get_lockless(pmd) : __pmd(0);

			if (!pmd_present(entry))
				continue;
			region->addr = addr;
			region->huge = pmd_trans_huge(entry);
			return true;
		}
	}
	return false;
}
EXPORT_SYMBOL_GPL(pcc_next_region);
