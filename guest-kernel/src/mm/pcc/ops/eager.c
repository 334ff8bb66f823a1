// SPDX-License-Identifier: GPL-2.0
/*
 * Eager collapsing, which makes the ideal policy an upper bound on the others.
 * Huge faults alone miss a region that is first touched before a mapping covers
 * all of it, and a huge page that Linux splits. Another policy could promote
 * those regions later, so an eager address space collapses them before it runs
 * its next user instruction.
 */
#include <linux/uaccess.h>

#include <asm/unistd.h>

#include "ops.h"

/* How far above a stack's new page to look for regions that it has completed. */
#define STACK_REACH SZ_16M

/* 1 makes the workloads that start afterwards eager. The default is 0. */
static u64 eager;
PCC_TUNABLE(eager, 0, 1);

PCC_COUNTER(eager_collapses);

bool pcc_is_eager(void)
{
	return READ_ONCE(eager);
}

/* Collapses each region that the range touches. */
static void collapse_range(unsigned long start, unsigned long end)
{
	struct mm_struct *mm = current->mm;

	if (!mm || end > TASK_SIZE_MAX)
		return;
	mmap_read_lock(mm);
	for (start &= PMD_MASK; start < end; start += PMD_SIZE)
		if (pcc_collapse(mm, start, NULL) == PCC_DONE)
			pcc_count(&eager_collapses);
	mmap_read_unlock(mm);
}

/*
 * A fault is about to map a 4KB page, perhaps because a fork split the huge
 * page. The collapse must follow the fault, so it is queued for the task's
 * return to user mode.
 */
void pcc_eager_fault(struct vm_area_struct *vma, unsigned long addr)
{
	unsigned long reach = vma->vm_flags & VM_GROWSDOWN ? STACK_REACH : PMD_SIZE;
	unsigned long start = max(addr & PMD_MASK, ALIGN(vma->vm_start, PMD_SIZE));
	unsigned long end = min((addr & PMD_MASK) + reach, vma->vm_end & PMD_MASK);

	if (start < end && pcc_can_be_huge(vma))
		pcc_promote_later(vma, start, end, collapse_range);
}

/* An eager address space reads a file straight into huge pages, and so has none to copy. */
vm_flags_t pcc_readahead_flags(const struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;

	if (vma->vm_mm->pcc_eager && pcc_holds_region(vma, vmf->address & PMD_MASK))
		return vma->vm_flags | VM_HUGEPAGE | VM_RAND_READ;
	return vma->vm_flags;
}

static void collapse_ends(unsigned long start, unsigned long length)
{
	collapse_range(start, start + 1);
	collapse_range(start + length - 1, start + length);
}

/* These system calls can complete a region, or split a huge page, without a fault. */
void pcc_eager_syscall(const struct pt_regs *regs, int nr)
{
	if (IS_ERR_VALUE(regs->ax))
		return;
	switch (nr) {
	case __NR_mmap:
		collapse_ends(regs->ax, regs->si);
		break;
	case __NR_madvise:
		collapse_ends(regs->di, regs->si);
		break;
	case __NR_mprotect:
		collapse_range(regs->di, regs->di + regs->si);
		break;
	case __NR_mremap:
		collapse_range(regs->ax, regs->ax + regs->dx);
		break;
	case __NR_prctl:
		clear_bit(MMF_DISABLE_THP, &current->mm->flags);
		break;
	}
}

/*
 * An eager heap grows by whole regions, so that it takes huge faults. So does one
 * under dense faults, once it is as large as a region.
 */
unsigned long pcc_heap_end(struct mm_struct *mm, unsigned long brk)
{
	bool large = test_bit(PCC_MMF_DENSE, &mm->flags) && brk > mm->start_brk + PMD_SIZE;

	return large || (mm->pcc_eager && brk > mm->start_brk) ? ALIGN(brk, PMD_SIZE) :
								 PAGE_ALIGN(brk);
}

/* Memory that a shrinking heap keeps mapped must read as zeros when the heap grows again. */
void pcc_clear_heap(struct mm_struct *mm, unsigned long brk)
{
	unsigned long start = PAGE_ALIGN(brk);
	unsigned long end = min(PAGE_ALIGN(mm->brk), pcc_heap_end(mm, brk));

	if (brk >= mm->start_brk && start < end &&
	    clear_user((void __user *)start, end - start))
		force_sig(SIGBUS);
}
