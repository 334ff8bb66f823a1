// SPDX-License-Identifier: GPL-2.0
/*
 * Moves one 2MB part of a 1GB region into its slot of a gigabyte. A huge page
 * migrates there, 4KB pages are collapsed there, and a hole is filled with zeros.
 */
#include <linux/migrate.h>
#include <linux/mm_inline.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "alloc/gigabyte.h"
#include "ops.h"

/* A write fault may have to come first, and then the program may get in the way. */
#define TRIES 4

struct slot {
	struct pcc_gigabyte *gigabyte;
	unsigned int number;
};

/* The slot that the promotion thread is collapsing into. */
static struct slot *collapsing;

static struct folio *take(struct folio *source, unsigned long data)
{
	struct slot *slot = (struct slot *)data;

	/* Migration may split its source, and then ask for 4KB pages. */
	if (source && !folio_test_pmd_mappable(source))
		return NULL;
	return pcc_take_slot(slot->gigabyte, slot->number);
}

static void give_back(struct folio *folio, unsigned long data)
{
	struct slot *slot = (struct slot *)data;

	__set_bit(slot->number, slot->gigabyte->held);
	slot->gigabyte->zeroed = false;
}

struct folio *pcc_collapse_target(void)
{
	return pcc_in_promotion_thread() && collapsing ?
	       take(NULL, (unsigned long)collapsing) : NULL;
}

static void migrate(struct mm_struct *mm, pmd_t *pmd, struct slot *slot)
{
	spinlock_t *ptl = pmd_lock(mm, pmd);
	struct folio *folio = NULL;
	LIST_HEAD(pages);

	if (pmd_present(*pmd) && pmd_trans_huge(*pmd) && pmd_write(*pmd)) {
		folio = pmd_folio(*pmd);
		folio_get(folio);
	}
	spin_unlock(ptl);
	if (!folio)
		return;
	if (!folio_test_lru(folio))
		lru_add_drain_all();
	if (folio_isolate_lru(folio)) {
		node_stat_mod_folio(folio, NR_ISOLATED_ANON + folio_is_file_lru(folio),
				    folio_nr_pages(folio));
		list_add(&folio->lru, &pages);
	}
	folio_put(folio);
	if (migrate_pages(&pages, take, give_back, (unsigned long)slot, MIGRATE_SYNC,
			  MR_CONTIG_RANGE, NULL))
		putback_movable_pages(&pages);
}

static int collapse(struct vm_area_struct *vma, unsigned long addr, struct slot *slot)
{
	struct vm_area_struct *prev;
	int err;

	collapsing = slot;
	err = madvise_collapse(vma, &prev, addr, addr + PMD_SIZE);
	collapsing = NULL;
	return err;
}

/* Takes one step toward the slot, and returns PCC_BUSY. Needs the mmap read lock. */
static enum pcc_result step(struct mm_struct *mm, unsigned long addr, struct slot *slot)
{
	unsigned long pfn = pcc_slot_pfn(slot->gigabyte->pfn, slot->number);
	bool held = test_bit(slot->number, slot->gigabyte->held), wants_fault;
	struct vm_area_struct *vma;
	enum pcc_result result;
	pmd_t *pmd, entry;

	result = pcc_find_giant_vma(mm, addr & PUD_MASK, &vma);
	pmd = mm_find_pmd(mm, addr);
	if (result != PCC_DONE || !pmd)
		return result ?: PCC_GONE;
	entry = pmdp_get_lockless(pmd);
	if (pcc_slot_is_ready(entry, pfn))
		return PCC_DONE;

	wants_fault = pmd_trans_huge(entry) && !pmd_write(entry);
	if (held && pmd_none(entry)) {
		if (!slot->gigabyte->zeroed)
			pcc_zero_slot(pfn_folio(pfn));
		pcc_fill_hole(vma, addr, pmd, take(NULL, (unsigned long)slot));
	} else if (held && !wants_fault && pmd_present(entry)) {
		if (pmd_trans_huge(entry))
			migrate(mm, pmd, slot);
		else
			wants_fault = collapse(vma, addr, slot) == -EINVAL;
	}
	/* A fork leaves pages write-protected, and Linux collapses only if one is writable. */
	if (wants_fault)
		fixup_user_fault(mm, addr, FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE, NULL);
	return PCC_BUSY;
}

/* Gives the 2MB region at @addr a writable huge page, in its slot of @gigabyte. */
enum pcc_result pcc_fill_slot(struct mm_struct *mm, unsigned long addr,
			      struct pcc_gigabyte *gigabyte)
{
	struct slot slot = { gigabyte, pmd_index(addr) };
	enum pcc_result result = PCC_BUSY;
	int tries;

	for (tries = 0; tries <= TRIES && result == PCC_BUSY; tries++) {
		mmap_read_lock(mm);
		result = step(mm, addr, &slot);
		mmap_read_unlock(mm);
	}
	cond_resched();
	return result;
}
