// SPDX-License-Identifier: GPL-2.0
/* Looks a region up in a live address space, and maps it, for the operations that change it. */
#include <linux/oom.h>
#include <linux/pgalloc.h>
#include <linux/rmap.h>
#include <linux/shmem_fs.h>
#include <linux/swap.h>
#include <linux/userfaultfd_k.h>

#include "../../internal.h"
#include "ops.h"

/* Whether another process maps this anonymous page too, as after a fork. */
bool pcc_is_shared(struct page *page)
{
	return folio_likely_mapped_shared(page_folio(page)) && !PageAnonExclusive(page);
}

/* Whether @vma maps anonymous memory, or else only a file's pages, at 2MB-aligned offsets. */
bool pcc_can_be_huge(struct vm_area_struct *vma)
{
	return vma_is_anonymous(vma) ||
	       ((shmem_file(vma->vm_file) || pcc_is_promotable_file(vma)) && !vma->anon_vma &&
		IS_ALIGNED(PHYS_PFN(vma->vm_start) - vma->vm_pgoff, HPAGE_PMD_NR));
}

/* Whether @vma can be huge, and has all of the region at @addr. A mapping may outreach its file. */
bool pcc_holds_region(struct vm_area_struct *vma, unsigned long addr)
{
	if (!pcc_can_be_huge(vma) || !range_in_vma(vma, addr, addr + PMD_SIZE))
		return false;
	return vma_is_anonymous(vma) || linear_page_index(vma, addr) + HPAGE_PMD_NR <=
					PFN_UP(i_size_read(file_inode(vma->vm_file)));
}

/*
 * Whether we must not fill the holes in @vma ourselves, as reservations and 1GB pages do.
 * With userfaultfd that is the program's job, and Linux's own collapse knows it.
 */
bool pcc_forbids_filling(struct vm_area_struct *vma)
{
	return vma_thp_disabled(vma, vma->vm_flags) || userfaultfd_armed(vma);
}

/* Finds the mapping that holds a whole region, if it can be huge. Needs the mmap lock. */
enum pcc_result pcc_find_vma(struct mm_struct *mm, unsigned long addr,
			     struct vm_area_struct **vmap)
{
	struct vm_area_struct *vma = find_vma_intersection(mm, addr, addr + PMD_SIZE);

	if (!vma || pcc_has_exited(mm))
		return PCC_GONE;
	if (!pcc_holds_region(vma, addr))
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

/* Whether @vma could have a 1GB page at @addr, which is aligned. */
bool pcc_can_be_giant(struct vm_area_struct *vma, unsigned long addr)
{
	return vma_is_anonymous(vma) && range_in_vma(vma, addr, addr + PUD_SIZE) &&
	       (vma->vm_flags & (VM_WRITE | VM_GROWSDOWN)) == VM_WRITE &&
	       !pcc_forbids_filling(vma);
}

/* As pcc_find_vma(), for a 1GB region that has been written to. */
enum pcc_result pcc_find_giant_vma(struct mm_struct *mm, unsigned long addr,
				   struct vm_area_struct **vmap)
{
	struct vm_area_struct *vma = find_vma_intersection(mm, addr, addr + PUD_SIZE);

	if (!vma || pcc_has_exited(mm))
		return PCC_GONE;
	if (pcc_forbids_filling(vma))
		return PCC_FORBIDDEN;
	if (!pcc_can_be_giant(vma, addr))
		return PCC_UNSUITABLE;
	*vmap = vma;
	return vma->anon_vma ? PCC_DONE : PCC_GONE;
}

/* Maps a new huge @folio, which keeps @table for a later split. Needs the lock of @pmd. */
void pcc_map_huge(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
		  pgtable_t table, struct folio *folio)
{
	pmd_t entry = mk_huge_pmd(&folio->page, vma->vm_page_prot);

	__folio_mark_uptodate(folio);
	folio_add_new_anon_rmap(folio, vma, addr, RMAP_EXCLUSIVE);
	folio_add_lru_vma(folio, vma);
	pgtable_trans_huge_deposit(vma->vm_mm, pmd, table);
	set_pmd_at(vma->vm_mm, addr, pmd, maybe_pmd_mkwrite(pmd_mkdirty(entry), vma));
}

/* Maps a zeroed huge @folio where nothing is mapped. If it cannot, it frees the folio. */
void pcc_fill_hole(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
		   struct folio *folio)
{
	struct mm_struct *mm = vma->vm_mm;
	pgtable_t table = pte_alloc_one(mm);
	spinlock_t *ptl = pmd_lock(mm, pmd);
	bool fits = table && pmd_none(*pmd) && !check_stable_address_space(mm);

	if (fits) {
		pcc_map_huge(vma, addr, pmd, table, folio);
		add_mm_counter(mm, MM_ANONPAGES, HPAGE_PMD_NR);
		mm_inc_nr_ptes(mm);
	}
	spin_unlock(ptl);
	if (!fits && table)
		pte_free(mm, table);
	if (!fits)
		folio_put(folio);
}
