// SPDX-License-Identifier: GPL-2.0
/* Looks a 2MB region up in a live address space, for the operations that change it. */
#include <linux/shmem_fs.h>

#include "../../internal.h"
#include "ops.h"

/* Whether @vma maps anonymous memory, or tmpfs pages at file offsets that are 2MB-aligned. */
bool pcc_can_be_huge(struct vm_area_struct *vma)
{
	return vma_is_anonymous(vma) ||
	       (shmem_file(vma->vm_file) && !vma->anon_vma &&
		IS_ALIGNED(PHYS_PFN(vma->vm_start) - vma->vm_pgoff, HPAGE_PMD_NR));
}

/* Finds the mapping that holds a whole region, if it can be huge. Needs the mmap lock. */
enum pcc_result pcc_find_vma(struct mm_struct *mm, unsigned long addr,
			     struct vm_area_struct **vmap)
{
	struct vm_area_struct *vma = find_vma_intersection(mm, addr, addr + PMD_SIZE);

	if (!vma)
		return PCC_GONE;
	if (!pcc_can_be_huge(vma) || !range_in_vma(vma, addr, addr + PMD_SIZE))
		return PCC_UNSUITABLE;
	*vmap = vma;
	return PCC_DONE;
}

/* The page-table entry for a region that is mapped by 4KB pages, or NULL. Needs the mmap lock. */
pmd_t *pcc_small_pmd(struct mm_struct *mm, unsigned long addr)
{
	pmd_t *pmd = mm_find_pmd(mm, addr), entry = pmd ? pmdp_get_lockless(pmd) : __pmd(0);

	return pmd_present(entry) && !pmd_trans_huge(entry) ? pmd : NULL;
}
