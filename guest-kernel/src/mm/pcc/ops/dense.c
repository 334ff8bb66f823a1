// SPDX-License-Identifier: GPL-2.0
/*
 * Dense faults: huge faults where they are likely to add no bloat, and reservations
 * elsewhere. Most programs fill an array from one end, so a region whose neighbour
 * is in use will soon be in use too.
 *
 * Each such huge page is a guess, and so is the promotion of a region that is partly
 * mapped. A guess counts as padding until the region is seen to be in use, and each
 * process may have only so much padding. A huge page shows its use by the 4KB pages
 * in it that are no longer zero.
 *
 * That fails for a program that fills its memory with zeros. After a huge page that
 * stays zero comes a reservation. If that is filled with zeros too, the huge pages
 * before it are taken to be in use, and twice as many may follow it.
 */
#include <linux/mutex.h>
#include <linux/pagewalk.h>
#include <linux/sched/mm.h>

#include "../../internal.h"
#include "alloc/alloc.h"
#include "ops.h"

#define MOST_GUESSES 256
/* How many 4KB pages of a region are looked at. */
#define PROBES 16
/* The least of a neighbour that must lie in the same mapping, if it is to say anything. */
#define LEAST_NEIGHBOUR SZ_64K
/* A region that lacks no more pages than this is as good as full. */
#define NEGLIGIBLE 16
/* How many guesses are checked again when there is no room for another. */
#define AUDITS 4

/**
 * struct guess - a huge page that may hold padding
 * @space:	the ctx_id of its address space
 * @addr:	its first address
 * @pages:	the 4KB pages that it added
 * @more:	how many huge pages may follow it, though it stays zero
 */
struct guess {
	u64 space;
	unsigned long addr;
	unsigned int pages;
	unsigned int more;
};

/* What some probes found. */
enum use { UNKNOWN, SPARSE, ZEROS, DATA };

/* The most padding, in percent of a process's memory, and at least one huge page's worth. */
static u64 padding_percent = 6;
PCC_TUNABLE(padding_percent, 0, 100);

/* The faults that guessed that a region would be filled. */
PCC_COUNTER(dense_guesses);

/* Its holder takes no mmap lock but by trying, since a fault takes this one second. */
static DEFINE_MUTEX(guess_lock);
static struct guess guesses[MOST_GUESSES];
static unsigned int nr_guesses, next_audit;

/*
 * Probes the memory from @start to @end, which lies in one region of @vma, and says in
 * @huge whether a huge page maps it. Needs the mmap lock.
 */
static enum use probe(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		      bool *huge)
{
	unsigned long step = (end - start) / PROBES;
	unsigned int i, absent = 0, zero = 0;

	*huge = false;
	for (i = 0; i < PROBES && absent < 2; i++) {
		/* The offsets vary, so as not to keep in step with a stride. */
		unsigned long addr = start + i * step + step * (i * 7 % PROBES) / PROBES;
		struct folio_walk fw;

		if (!folio_walk_start(&fw, vma, addr & PAGE_MASK, 0)) {
			absent++;
			continue;
		}
		*huge = fw.level != FW_LEVEL_PTE;
		zero += zero < 2 && !memchr_inv(page_address(fw.page), 0, PAGE_SIZE);
		folio_walk_end(&fw, vma);
	}
	return absent >= 2 ? SPARSE : zero >= 2 ? ZEROS : DATA;
}

static struct guess *find_guess(struct mm_struct *mm, unsigned long addr)
{
	struct guess *g;

	for (g = guesses; g < guesses + nr_guesses; g++)
		if (g->addr == addr && g->space == mm->context.ctx_id)
			return g;
	return NULL;
}

static void drop_guess(struct guess *g)
{
	if (g)
		*g = guesses[--nr_guesses];
}

/* Whether @mm may add so many @pages of padding, if it is about to use @soon more pages. */
static bool has_room(struct mm_struct *mm, unsigned int pages, unsigned long soon)
{
	unsigned long memory = get_mm_counter(mm, MM_ANONPAGES) + get_mm_counter(mm, MM_SHMEMPAGES);
	unsigned long padding = pages;
	struct guess *g;

	for (g = guesses; g < guesses + nr_guesses; g++)
		if (g->space == mm->context.ctx_id)
			padding += g->pages;
	return nr_guesses < MOST_GUESSES && padding_percent &&
	       padding <= max_t(u64, (memory + soon) * padding_percent / 100, HPAGE_PMD_NR);
}

/* Drops a few guesses that have proved right, or whose huge page has gone. */
static void audit(struct mm_struct *mm)
{
	unsigned int left = AUDITS, seen;

	for (seen = nr_guesses; seen && left; seen--) {
		struct guess *g = &guesses[next_audit++ % nr_guesses];
		struct vm_area_struct *vma;
		bool huge;

		if (g->space != mm->context.ctx_id)
			continue;
		left--;
		if (pcc_find_vma(mm, g->addr, &vma) != PCC_DONE ||
		    probe(vma, g->addr, g->addr + PMD_SIZE, &huge) == DATA || !huge)
			drop_guess(g);
	}
}

/* As has_room(), after any audit that it needs. Needs the mmap lock and guess_lock. */
static bool find_room(struct mm_struct *mm, unsigned int pages, unsigned long soon)
{
	if (has_room(mm, pages, soon))
		return true;
	audit(mm);
	return has_room(mm, pages, soon);
}

static void add_guess(struct mm_struct *mm, unsigned long addr, unsigned int pages,
		      unsigned int more)
{
	drop_guess(find_guess(mm, addr));
	guesses[nr_guesses++] = (struct guess) { mm->context.ctx_id, addr, pages, more };
}

/*
 * Returns how many huge pages the region that is a @step from @region vouches for.
 * With @swept, the kernel itself has just filled that neighbour.
 */
static unsigned int vouched(struct vm_area_struct *vma, unsigned long region, long step,
			    bool swept)
{
	unsigned long addr = region + step;
	unsigned long start = max(addr, vma->vm_start), end = min(addr + PMD_SIZE, vma->vm_end);
	struct guess *g = find_guess(vma->vm_mm, addr);
	unsigned int run = 0;
	enum use use;
	bool huge;

	if (start + LEAST_NEIGHBOUR > end)
		return 0;
	use = probe(vma, start, end, &huge);
	if (use == SPARSE)
		return 0;
	if (use == ZEROS && huge && g && !swept)
		return g->more;
	drop_guess(g);
	while (use == ZEROS && (g = find_guess(vma->vm_mm, addr += step))) {
		drop_guess(g);
		run++;
	}
	return 2 * run ?: 1;
}

/* Whether the first fault in a region should map a huge page. */
bool pcc_will_be_dense(struct vm_fault *vmf)
{
	unsigned long region = vmf->address & PMD_MASK;
	struct vm_area_struct *vma = vmf->vma;
	struct mm_struct *mm = vma->vm_mm;
	/* The kernel fills a range in order, as for MAP_POPULATE or a large read(). */
	bool swept = !(vmf->flags & FAULT_FLAG_USER) && vmf->address == region;
	unsigned int run;
	bool dense;

	if (!(vmf->flags & FAULT_FLAG_WRITE) || region + PMD_SIZE > vma->vm_end ||
	    pcc_forbids_filling(vma) || !pcc_budget_covers(mm) || !pcc_free_blocks())
		return false;
	guard(mutex)(&guess_lock);
	if (!mmap_read_trylock(mm))
		return false;
	run = vouched(vma, region, -PMD_SIZE, swept) ?: vouched(vma, region, PMD_SIZE, false);
	/* The newest guess is nearly always right, so only the earlier ones count against it. */
	dense = run && find_room(mm, 0, swept ? PHYS_PFN(vma->vm_end - region) : 0);
	mmap_read_unlock(mm);
	if (dense) {
		add_guess(mm, region, HPAGE_PMD_NR, run - 1);
		pcc_count(&dense_guesses);
	}
	return dense;
}

/* So many frames of a reservation make a fault promote it. With 0, that is left to the policy. */
unsigned int pcc_dense_threshold(const struct mm_struct *mm)
{
	return pcc_budget_covers(mm) ? HPAGE_PMD_NR - NEGLIGIBLE : 0;
}

/* Whether the region at @addr may be promoted, given what that adds. Needs the mmap lock. */
bool pcc_allow_padding(struct mm_struct *mm, unsigned long addr)
{
	pmd_t *pmd = pcc_small_pmd(mm, addr);
	unsigned int i, absent = 0;
	struct vm_area_struct *vma;
	spinlock_t *ptl;
	pte_t *pte;

	/* A file's pages that are not mapped are likely to be in memory all the same. */
	if (!pmd || pcc_find_vma(mm, addr, &vma) != PCC_DONE ||
	    !(vma_is_anonymous(vma) || vma_is_shmem(vma)))
		return true;
	pte = pte_offset_map_lock(mm, pmd, addr, &ptl);
	if (!pte)
		return true;
	for (i = 0; i < PTRS_PER_PTE; i++)
		absent += !pte_present(ptep_get(pte + i)) || pte_special(ptep_get(pte + i));
	pte_unmap_unlock(pte, ptl);
	if (absent <= NEGLIGIBLE)
		return true;
	guard(mutex)(&guess_lock);
	if (!find_room(mm, absent, 0))
		return false;
	add_guess(mm, addr, absent, 0);
	return true;
}

/* Linux calls this when @mm has lost its last user. */
void pcc_forget_guesses(struct mm_struct *mm)
{
	unsigned int i;

	if (!READ_ONCE(nr_guesses))
		return;
	guard(mutex)(&guess_lock);
	for (i = nr_guesses; i--;)
		if (guesses[i].space == mm->context.ctx_id)
			drop_guess(&guesses[i]);
}
