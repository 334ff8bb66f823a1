// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes a reservation where it lies. Linux's own collapse always copies, even
 * from frames that are contiguous.
 *
 * Each 4KB folio is unmapped and freed in the usual way, which returns its frame
 * to the reservation with its contents intact. The whole block then becomes a
 * new huge folio.
 */
#include <linux/pgalloc.h>
#include <linux/rmap.h>
#include <linux/swap.h>

#include <asm/tlb.h>

#include "../../internal.h"
#include "alloc/reserve.h"
#include "ops.h"

PCC_COUNTER(promotions_in_place);

static struct pcc_reservation *find(struct mm_struct *mm, unsigned long addr, bool hold)
{
	pmd_t *pmd = pcc_small_pmd(mm, addr);
	struct pcc_reservation *res;

	guard(spinlock_irqsave)(&pcc_reservation_lock);
	res = pmd ? pcc_find_reservation(page_ptdesc(pmd_page(*pmd)), mm) : NULL;
	if (res && hold)
		res->state = PCC_RESERVATION_HELD;
	return res;
}

static bool maps_nothing(pte_t pte)
{
	return pte_none(pte) || (pte_present(pte) && is_zero_pfn(pte_pfn(pte)));
}

/*
 * Freezes every used frame, so that nothing else can take a reference, or else
 * freezes none. Each must be mapped at its own offset, and nowhere else.
 */
static enum pcc_result freeze(struct pcc_reservation *res, pte_t *ptes)
{
	struct page *block = pcc_reserved_block(res);
	enum pcc_result result = PCC_DONE;
	int i;

	for (i = 0; i < PTRS_PER_PTE && result == PCC_DONE; i++) {
		pte_t pte = ptep_get(ptes + i);

		if (maps_nothing(pte))
			result = test_bit(i, res->used) ? PCC_BUSY : PCC_DONE;
		else if (!pte_present(pte) || pte_page(pte) != block + i)
			result = PCC_UNSUITABLE;
		else if (!page_ref_freeze(block + i, 1))
			result = PCC_BUSY;
	}
	for (i -= 2; result != PCC_DONE && i >= 0; i--)
		if (!maps_nothing(ptep_get(ptes + i)))
			page_ref_unfreeze(block + i, 1);
	return result;
}

/* Empties the page table, and marks in @keep the frames that need no zeroing. */
static void unmap_frozen(struct vm_area_struct *vma, unsigned long addr, pte_t *ptes,
			 unsigned long *keep)
{
	vm_flags_t locked = vma->vm_flags & VM_LOCKED;
	int i, mapped = 0;

	/* Unlocking a page takes a reference, which a frozen one cannot give. Freeing it will do. */
	vm_flags_clear(vma, locked);
	for (i = 0; i < PTRS_PER_PTE; i++) {
		pte_t pte = ptep_get(ptes + i);

		pte_clear(vma->vm_mm, addr + i * PAGE_SIZE, ptes + i);
		if (maps_nothing(pte))
			continue;
		__set_bit(i, keep);
		mapped++;
		folio_remove_rmap_pte(page_folio(pte_page(pte)), pte_page(pte), vma);
		__folio_put(page_folio(pte_page(pte)));
	}
	vm_flags_set(vma, locked);
	add_mm_counter(vma->vm_mm, MM_ANONPAGES, HPAGE_PMD_NR - mapped);
}

/* Needs the mmap write lock. Success ends the hold on @res. */
static enum pcc_result replace(struct vm_area_struct *vma, unsigned long addr,
			       struct pcc_reservation *res)
{
	struct page *block = pcc_reserved_block(res);
	struct mm_struct *mm = vma->vm_mm;
	pmd_t *pmd = pcc_small_pmd(mm, addr), old;
	DECLARE_BITMAP(keep, PTRS_PER_PTE);
	unsigned int start, stop;
	enum pcc_result result;
	struct folio *folio;
	spinlock_t *ptl;
	pte_t *ptes;

	anon_vma_lock_write(vma->anon_vma);
	ptl = pmd_lock(mm, pmd);
	old = pmdp_collapse_flush(vma, addr, pmd);
	spin_unlock(ptl);
	tlb_remove_table_sync_one();

	bitmap_copy(keep, res->blank, PTRS_PER_PTE);
	ptes = pte_offset_map_lock(mm, &old, addr, &ptl);
	result = freeze(res, ptes);
	if (result == PCC_DONE)
		unmap_frozen(vma, addr, ptes, keep);
	pte_unmap_unlock(ptes, ptl);
	if (result != PCC_DONE) {
		ptl = pmd_lock(mm, pmd);
		pmd_populate(mm, pmd, pmd_pgtable(old));
		spin_unlock(ptl);
	}
	anon_vma_unlock_write(vma->anon_vma);
	if (result != PCC_DONE)
		return result;

	for_each_clear_bitrange(start, stop, keep, PTRS_PER_PTE)
		pcc_clear_uncached(block + start, stop - start);
	folio = pcc_reservation_to_folio(res);
	ptl = pmd_lock(mm, pmd);
	pcc_map_huge(vma, addr, pmd, pmd_pgtable(old), folio);
	spin_unlock(ptl);
	return PCC_DONE;
}

static enum pcc_result promote_locked(struct mm_struct *mm, unsigned long addr)
{
	struct pcc_reservation *res;
	struct vm_area_struct *vma;
	enum pcc_result result;

	result = pcc_find_vma(mm, addr, &vma);
	if (result != PCC_DONE)
		return result;
	if (pcc_forbids_filling(vma))
		return PCC_FORBIDDEN;
	if (!vma_is_anonymous(vma) || !vma->anon_vma)
		return PCC_UNSUITABLE;
	vma_start_write(vma);
	res = find(mm, addr, true);
	if (!res)
		return PCC_GONE;

	/* A new page waits in a batch for the LRU list, and the batch holds a reference. */
	lru_add_drain();
	result = replace(vma, addr, res);
	if (result == PCC_BUSY && num_online_cpus() > 1) {
		lru_add_drain_all();
		result = replace(vma, addr, res);
	}
	if (result == PCC_DONE)
		pcc_count(&promotions_in_place);
	else if (result == PCC_UNSUITABLE)
		pcc_break_reservation(res);
	else
		pcc_reopen_reservation(res);
	return result;
}

/*
 * Promotes the region at @addr, within the budget, if its pages all lie in its
 * reservation. If one lies elsewhere, as after a copy on write, the reservation
 * is broken. Needs the mmap read lock, which it may drop and take again.
 */
enum pcc_result pcc_promote_in_place(struct mm_struct *mm, unsigned long addr)
{
	enum pcc_result result;

	if (!pcc_is_reserving() || !find(mm, addr, false))
		return PCC_GONE;
	if (!pcc_reserve())
		return PCC_NO_BUDGET;
	mmap_read_unlock(mm);
	mmap_write_lock(mm);
	result = promote_locked(mm, addr);
	mmap_write_downgrade(mm);
	pcc_unreserve();
	return result;
}

/* The pages in use in a region's reservation, or 0 if it has none. */
unsigned int pcc_reserved_pages(const struct pcc_candidate *region)
{
	struct mm_struct *mm = region->process->mm;
	struct pcc_reservation *res;

	guard(rwsem_read)(&mm->mmap_lock);
	res = pcc_is_reserving() && !pcc_has_exited(mm) ? find(mm, region->addr, false) : NULL;
	return res ? READ_ONCE(res->nr_used) : 0;
}
EXPORT_SYMBOL_GPL(pcc_reserved_pages);
