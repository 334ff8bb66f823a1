// SPDX-License-Identifier: GPL-2.0
/* Demotion, which splits a 2MB page back into 4KB pages. */
#include <linux/migrate.h>
#include <linux/mm_inline.h>
#include <linux/pagewalk.h>
#include <linux/swap.h>
#include <linux/userfaultfd_k.h>

#include <asm/tlbflush.h>

#include "../../internal.h"
#include "ops.h"

PCC_COUNTER(demotions);
PCC_COUNTER(demotions_refused);
/* Demotions that left the whole 2MB block of physical memory free. */
PCC_COUNTER(blocks_vacated);

/* Takes a reference to the region's huge page, unless a fork still shares it. */
static struct folio *get_huge_folio(const struct pcc_candidate *region)
{
	struct mm_struct *mm = region->process->mm;
	struct folio *folio = NULL;
	struct vm_area_struct *vma;
	struct folio_walk fw;

	mmap_read_lock(mm);
	if (pcc_find_vma(mm, region->addr, &vma) == PCC_DONE)
		folio = folio_walk_start(&fw, vma, region->addr, 0);
	if (folio) {
		if (fw.level == FW_LEVEL_PMD &&
		    !(folio_test_anon(folio) && folio_likely_mapped_shared(folio)))
			folio_get(folio);
		else
			folio = NULL;
		folio_walk_end(&fw, vma);
	}
	mmap_read_unlock(mm);
	return folio;
}

static enum pcc_result split(const struct pcc_candidate *victim, const char *why,
			     unsigned long *pfn)
{
	struct folio *folio = get_huge_folio(victim);
	enum pcc_result result = PCC_UNCHANGED;

	if (folio) {
		*pfn = folio_pfn(folio);
		/* A per-CPU LRU batch holds a reference, which would make the split fail. */
		if (!folio_test_lru(folio))
			lru_add_drain_all();
		folio_lock(folio);
		result = folio_test_large(folio) && !split_folio(folio) ?
			 PCC_DONE : PCC_BUSY;
		folio_unlock(folio);
		folio_put(folio);
	}
	if (result == PCC_DONE)
		pcc_count_demotion(victim->process->mm);
	pcc_count(result == PCC_DONE ? &demotions : &demotions_refused);
	pcc_log(result == PCC_DONE ? PCC_EVENT_DEMOTE : PCC_EVENT_FAIL,
		victim->process->pid, victim->addr, victim->score,
		result == PCC_DONE ? why : "split");
	return result;
}

/* Demotes a huge page, but leaves its 4KB pages in place. This frees only budget. */
enum pcc_result pcc_split(const struct pcc_candidate *victim, const char *why)
{
	unsigned long pfn;

	return split(victim, why, &pfn);
}
EXPORT_SYMBOL_GPL(pcc_split);

/* Migrates the 4KB pages in the 2MB block at frame @first. Returns whether all have gone. */
bool pcc_move_out(unsigned long first)
{
	struct migration_target_control target = {
		.nid = pfn_to_nid(first),
		.gfp_mask = GFP_HIGHUSER_MOVABLE | __GFP_THISNODE | __GFP_NOWARN |
			    __GFP_NORETRY,
		.reason = MR_COMPACTION,
	};
	bool complete = true;
	unsigned long pfn;
	LIST_HEAD(pages);

	for (pfn = first; pfn < first + HPAGE_PMD_NR; pfn++) {
		struct folio *folio = folio_get_nontail_page(pfn_to_page(pfn));

		if (!folio)
			continue;
		if (folio_isolate_lru(folio)) {
			node_stat_mod_folio(folio,
					    NR_ISOLATED_ANON + folio_is_file_lru(folio),
					    folio_nr_pages(folio));
			list_add_tail(&folio->lru, &pages);
		} else {
			complete = false;
		}
		folio_put(folio);
	}
	/* MIGRATE_ASYNC allocates all new pages first, so none lands in this block. */
	if (migrate_pages(&pages, alloc_migration_target, NULL,
			  (unsigned long)&target, MIGRATE_ASYNC, MR_COMPACTION, NULL)) {
		putback_movable_pages(&pages);
		complete = false;
	}
	return complete;
}

/**
 * pcc_demote - split a huge page and free its 2MB block
 * @victim:	the region
 * @why:	one word for the event log; it must outlive the log
 *
 * Return: PCC_DONE, or why the region was left as it was.
 */
enum pcc_result pcc_demote(const struct pcc_candidate *victim, const char *why)
{
	enum pcc_result result;
	unsigned long pfn;

	result = split(victim, why, &pfn);
	if (result != PCC_DONE)
		return result;
	if (pcc_move_out(pfn))
		pcc_count(&blocks_vacated);
	drain_all_pages(page_zone(pfn_to_page(pfn)));
	return PCC_DONE;
}
EXPORT_SYMBOL_GPL(pcc_demote);

/* Makes room for another huge page. Only a lack of memory calls for moving the pages out. */
enum pcc_result pcc_give_way(const struct pcc_candidate *victim, const char *why)
{
	return pcc_budget_has_room() ? pcc_demote(victim, why) : pcc_split(victim, why);
}
EXPORT_SYMBOL_GPL(pcc_give_way);

/* Counts a huge page's all-zero 4KB pages. Each is read only to its first non-zero byte. */
unsigned int pcc_zero_subpages(const struct pcc_candidate *region)
{
	struct folio *folio = get_huge_folio(region);
	unsigned int i, zero = 0;

	if (!folio)
		return 0;
	pcc_activity(PCC_ACTIVITY_SCAN);
	/* A file's zeros are data, and no bloat. */
	for (i = 0; i < HPAGE_PMD_NR && folio_test_swapbacked(folio); i++)
		zero += !memchr_inv(page_address(folio_page(folio, i)), 0, PAGE_SIZE);
	pcc_activity(PCC_ACTIVITY_POLICY);
	folio_put(folio);
	return zero;
}
EXPORT_SYMBOL_GPL(pcc_zero_subpages);

static bool is_private_zero(struct vm_area_struct *vma, unsigned long addr, pte_t pte)
{
	struct page *page = pte_present(pte) ? vm_normal_page(vma, addr, pte) : NULL;

	return page && PageAnon(page) && PageAnonExclusive(page) &&
	       !folio_maybe_dma_pinned(page_folio(page)) &&
	       !memchr_inv(page_address(page), 0, PAGE_SIZE);
}

/*
 * Unmaps a region's all-zero pages, so that a later read finds the shared zero
 * page. Each page is write-protected before it is read, so no store can be
 * lost.
 */
static void drop_zero_pages(struct vm_area_struct *vma, unsigned long start)
{
	DECLARE_BITMAP(zero, PTRS_PER_PTE) = {};
	pmd_t *pmd = mm_find_pmd(vma->vm_mm, start);
	unsigned int i, end;
	spinlock_t *ptl;
	pte_t *pte;

	pte = pmd ? pte_offset_map_lock(vma->vm_mm, pmd, start, &ptl) : NULL;
	if (!pte)
		return;
	for (i = 0; i < PTRS_PER_PTE; i++)
		if (pte_present(ptep_get(pte + i)))
			ptep_set_wrprotect(vma->vm_mm, start + i * PAGE_SIZE, pte + i);
	flush_tlb_range(vma, start, start + PMD_SIZE);
	for (i = 0; i < PTRS_PER_PTE; i++)
		if (is_private_zero(vma, start + i * PAGE_SIZE, ptep_get(pte + i)))
			__set_bit(i, zero);
	pte_unmap_unlock(pte, ptl);

	for_each_set_bitrange(i, end, zero, PTRS_PER_PTE)
		zap_page_range_single(vma, start + i * PAGE_SIZE,
				      (end - i) * PAGE_SIZE, NULL);
}

/* Splits a huge page in place, and gives back its all-zero 4KB pages. */
enum pcc_result pcc_trim(const struct pcc_candidate *victim)
{
	struct mm_struct *mm = victim->process->mm;
	struct vm_area_struct *vma;
	enum pcc_result result;
	unsigned long pfn;

	result = split(victim, "bloat", &pfn);
	if (result != PCC_DONE)
		return result;

	/* The write lock stops a fault from making a page writable while it is read. */
	mmap_write_lock(mm);
	if (pcc_find_vma(mm, victim->addr, &vma) == PCC_DONE &&
	    vma_is_anonymous(vma) && !(vma->vm_flags & (VM_LOCKED | __VM_UFFD_FLAGS))) {
		vma_start_write(vma);
		drop_zero_pages(vma, victim->addr);
	}
	mmap_write_unlock(mm);
	return PCC_DONE;
}
EXPORT_SYMBOL_GPL(pcc_trim);
