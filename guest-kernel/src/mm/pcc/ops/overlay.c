// SPDX-License-Identifier: GPL-2.0
/*
 * Maps a 1GB page. Linux has no 1GB folio for anonymous memory, so the page is
 * 512 ordinary huge pages that lie in order in one gigabyte. A 1GB entry replaces
 * the entry that points to their table, and that table is kept aside. Linux's
 * counts, reverse maps and LRU lists stay as they were.
 *
 * Two rules make this sound. The entry is installed only when all 512 pages are
 * writable, exclusive, accessed and dirty, so the hardware has nothing to record.
 * And any code that would change the kept table first puts it back, which
 * allocates nothing and cannot fail.
 */
#include <linux/memblock.h>
#include <linux/rmap.h>
#include <linux/slab.h>

#include <asm/tlbflush.h>

#include "../../internal.h"
#include "alloc/gigabyte.h"
#include "ops.h"

/* There is one for each gigabyte. The page-table lock of the address space protects it. */
static struct overlay {
	pud_t kept;
	unsigned long addr;
	pid_t pid;
} *overlays;

static struct cause {
	const char *reason;
	const char *name;
	struct pcc_counter counter;
} causes[PCC_NR_GIANT_CAUSES] = {
	[PCC_FOR_FORK] = { "fork", "giant_demotions_fork" },
	[PCC_FOR_UNMAP] = { "unmap", "giant_demotions_unmap" },
	[PCC_FOR_PROTECT] = { "protect", "giant_demotions_protect" },
	[PCC_FOR_REMAP] = { "remap", "giant_demotions_remap" },
	[PCC_FOR_SPLIT] = { "split", "giant_demotions_split" },
	[PCC_FOR_ADVICE] = { "advice", "giant_demotions_advice" },
	[PCC_FOR_MIGRATION] = { "migration", "giant_demotions_migration" },
};

static atomic_t mapped = ATOMIC_INIT(0);
static int most_mapped;
PCC_GAUGE(giant_bytes, atomic_read(&mapped) * PUD_SIZE);
PCC_GAUGE(peak_giant_bytes, READ_ONCE(most_mapped) * PUD_SIZE);

static struct overlay *overlay_of(pud_t leaf)
{
	return &overlays[pud_pfn(leaf) / HPAGE_PUD_NR];
}

/* The entry for the 1GB region at @addr, or NULL if there is no table for it. */
pud_t *pcc_find_pud(struct mm_struct *mm, unsigned long addr)
{
	p4d_t *p4d = p4d_offset(pgd_offset(mm, addr), addr);

	return p4d_present(*p4d) ? pud_offset(p4d, addr) : NULL;
}

/* Whether @pmd maps the huge page at @pfn, so that it could lie under a 1GB entry. */
bool pcc_slot_is_ready(pmd_t pmd, unsigned long pfn)
{
	return pmd_present(pmd) && pmd_trans_huge(pmd) && pmd_pfn(pmd) == pfn &&
	       pmd_write(pmd) && PageAnonExclusive(pmd_page(pmd));
}

/* Needs the mmap, VMA and anon_vma write locks, which keep all others from the table. */
static enum pcc_result install(struct vm_area_struct *vma, unsigned long addr, pid_t pid)
{
	struct mm_struct *mm = vma->vm_mm;
	pud_t *pud = pcc_find_pud(mm, addr), leaf;
	unsigned long pfn;
	unsigned int slot;
	spinlock_t *ptl;
	pmd_t *pmds;

	if (!pud || pud_none(*pud))
		return PCC_GONE;
	if (pcc_is_giant(*pud))
		return PCC_UNCHANGED;
	pmds = pmd_offset(pud, addr);
	pfn = ALIGN_DOWN(pmd_pfn(pmds[0]), HPAGE_PUD_NR);
	for (slot = 0; slot < PCC_SLOTS; slot++)
		if (!pcc_slot_is_ready(pmds[slot], pcc_slot_pfn(pfn, slot)))
			return PCC_BUSY;

	ptl = pmd_lock(mm, pmds);
	for (slot = 0; slot < PCC_SLOTS; slot++)
		set_pmd(pmds + slot, pmd_mkdirty(pmd_mkyoung(pmds[slot])));
	spin_unlock(ptl);

	leaf = pud_mkhuge(pfn_pud(pfn, vma->vm_page_prot));
	leaf = pud_set_flags(pud_mkdirty(pud_mkyoung(pud_mkwrite(leaf))), PCC_PAGE_GIANT);
	ptl = pud_lock(mm, pud);
	*overlay_of(leaf) = (struct overlay){ *pud, addr, pid };
	set_pud(pud, leaf);
	WRITE_ONCE(most_mapped, max(atomic_inc_return(&mapped), READ_ONCE(most_mapped)));
	spin_unlock(ptl);
	flush_tlb_mm(mm);
	return PCC_DONE;
}

/* Maps the region at @addr with a 1GB entry, if its huge pages are all in their slots. */
enum pcc_result pcc_add_overlay(struct mm_struct *mm, unsigned long addr, pid_t pid)
{
	struct vm_area_struct *vma;
	enum pcc_result result;

	mmap_write_lock(mm);
	result = pcc_find_giant_vma(mm, addr, &vma);
	if (result == PCC_DONE) {
		vma_start_write(vma);
		anon_vma_lock_write(vma->anon_vma);
		result = install(vma, addr, pid);
		anon_vma_unlock_write(vma->anon_vma);
	}
	mmap_write_unlock(mm);
	return result;
}

/* Demotes a 1GB page to its 512 huge pages, unless another core has just done so. */
void pcc_remove_overlay(struct mm_struct *mm, pud_t *pud, enum pcc_giant_cause cause)
{
	spinlock_t *ptl = pud_lock(mm, pud);
	bool found = pcc_is_giant(*pud);
	struct overlay old;

	if (found) {
		old = *overlay_of(*pud);
		set_pud(pud, old.kept);
		flush_tlb_mm(mm);
	}
	spin_unlock(ptl);
	if (!found)
		return;
	atomic_dec(&mapped);
	pcc_count(&causes[cause].counter);
	pcc_log(PCC_EVENT_DEMOTE_1G, old.pid, old.addr, 0, causes[cause].reason);
}

pud_t *pcc_kept_entry(struct mm_struct *mm, pud_t *pud, pud_t *copy)
{
	spinlock_t *ptl = pud_lock(mm, pud);

	*copy = pcc_is_giant(*pud) ? overlay_of(*pud)->kept : *pud;
	spin_unlock(ptl);
	return copy;
}

static int __init pcc_overlay_init(void)
{
	int i, err = 0;

	overlays = kcalloc(DIV_ROUND_UP(max_pfn, HPAGE_PUD_NR), sizeof(*overlays), GFP_KERNEL);
	for (i = 0; i < PCC_NR_GIANT_CAUSES && !err; i++)
		err = pcc_add_counter(&causes[i].counter, causes[i].name);
	return overlays ? err : -ENOMEM;
}
late_initcall(pcc_overlay_init);
