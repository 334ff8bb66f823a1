// SPDX-License-Identifier: GPL-2.0
/*
 * What a policy can do to reservations besides promoting them. It can zero their
 * unused frames ahead of a promotion. It can also evacuate one, which moves its
 * pages elsewhere and so frees its block.
 */
#include <linux/swap.h>

#include "../../internal.h"
#include "alloc/alloc.h"
#include "alloc/reserve.h"
#include "ops.h"

PCC_COUNTER(reservations_evacuated);

/* What pcc_evacuate_idle() was last asked for, and whether a fault has called for it early. */
static unsigned int wanted_blocks, idle_after;
static bool called_early;

static bool evacuate(struct pcc_reservation *res)
{
	struct page *block = pcc_reserved_block(res);
	bool emptied;

	lru_add_drain_all();
	pcc_move_out(page_to_pfn(block));
	emptied = !READ_ONCE(res->nr_used);
	if (emptied) {
		pcc_reopen_reservation(res);
		pcc_count(&reservations_evacuated);
	} else {
		pcc_break_reservation(res);
	}
	drain_all_pages(page_zone(block));
	return emptied;
}

/* Needs the lock. */
static struct pcc_reservation *oldest_idle(void)
{
	struct pcc_reservation *res;

	list_for_each_entry(res, &pcc_reservations, lru)
		if (res->state == PCC_RESERVATION_OPEN && res->nr_used < HPAGE_PMD_NR &&
		    (!res->table || pcc_reservation_clock - res->active_at >= idle_after))
			return res;
	return NULL;
}

/**
 * pcc_evacuate_idle - keep some blocks free, by evacuating idle reservations
 * @blocks:	how many free blocks to aim for
 * @idle:	the ticks for which a reservation must have been neither filled nor freed
 * @most:	the most 4KB pages to move
 *
 * Call it once a tick. A fault that finds too few free blocks starts a round at
 * once, since no tick passes while a program's memory is being filled.
 */
void pcc_evacuate_idle(unsigned int blocks, unsigned int idle, unsigned long most)
{
	struct pcc_reservation *res;
	unsigned long moved = 0;

	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		wanted_blocks = blocks;
		idle_after = idle;
		pcc_reservation_clock += !called_early;
	}
	while (moved < most && pcc_free_blocks() < blocks) {
		scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
			res = oldest_idle();
			if (res) {
				res->state = PCC_RESERVATION_HELD;
				moved += res->nr_used;
			}
		}
		if (!res || !evacuate(res))
			break;
	}
	WRITE_ONCE(called_early, false);
}
EXPORT_SYMBOL_GPL(pcc_evacuate_idle);

void pcc_evacuate_soon(void)
{
	if (!READ_ONCE(wanted_blocks) || pcc_free_blocks() > wanted_blocks / 2)
		return;
	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		if (called_early || !oldest_idle())
			return;
		called_early = true;
	}
	pcc_start_round();
}

/* Adds a round's walks to each reservation's measure, which halves in every round. */
void pcc_note_reserved_walks(struct pcc_round *round)
{
	struct pcc_reservation *res;
	struct pcc_candidate *c;

	if (!pcc_is_reserving())
		return;
	scoped_guard(spinlock_irqsave, &pcc_reservation_lock)
		list_for_each_entry(res, &pcc_reservations, lru)
			res->walks /= 2;
	pcc_for_each(c, &round->small) {
		struct mm_struct *mm = c->process->mm;
		pmd_t *pmd;

		mmap_read_lock(mm);
		pmd = pcc_small_pmd(mm, c->addr);
		scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
			res = pmd ? pcc_find_reservation(page_ptdesc(pmd_page(*pmd)), mm) : NULL;
			if (res)
				res->walks += DIV_ROUND_UP(c->score, 2);
		}
		mmap_read_unlock(mm);
	}
}
EXPORT_SYMBOL_GPL(pcc_note_reserved_walks);

/* Of two with equal walks, the one with fewer pages to move comes first. */
static bool is_colder(const struct pcc_reservation *a, const struct pcc_reservation *b)
{
	return a->walks != b->walks ? a->walks < b->walks : a->nr_used < b->nr_used;
}

/*
 * Frees a block for @c by evacuating the reservation with the fewest walks, if
 * that has fewer than @c. Returns whether it did.
 */
bool pcc_evacuate_coldest(const struct pcc_candidate *c)
{
	struct pcc_reservation *res, *coldest = NULL;

	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		list_for_each_entry(res, &pcc_reservations, lru) {
			int node = page_to_nid(pcc_reserved_block(res));

			if (res->state == PCC_RESERVATION_OPEN && res->walks < c->score &&
			    node_isset(node, c->process->nodes) &&
			    node_isset(node, c->process->bound) &&
			    (!coldest || is_colder(res, coldest)))
				coldest = res;
		}
		if (!coldest)
			return false;
		coldest->state = PCC_RESERVATION_HELD;
	}
	return evacuate(coldest);
}
EXPORT_SYMBOL_GPL(pcc_evacuate_coldest);

/* Needs the lock. Returns a frame that is neither used nor zeroed, or -1. */
static int unprepared_frame(const struct pcc_reservation *res, unsigned int threshold)
{
	DECLARE_BITMAP(ready, PTRS_PER_PTE);

	if (res->state != PCC_RESERVATION_OPEN || !res->table || res->nr_used < threshold ||
	    res->nr_used + res->nr_blank == HPAGE_PMD_NR)
		return -1;
	bitmap_or(ready, res->used, res->blank, PTRS_PER_PTE);
	return find_first_zero_bit(ready, PTRS_PER_PTE);
}

static struct pcc_reservation *latest_unprepared(unsigned int threshold)
{
	struct pcc_reservation *res;

	guard(spinlock_irqsave)(&pcc_reservation_lock);
	list_for_each_entry_reverse(res, &pcc_reservations, lru)
		if (unprepared_frame(res, threshold) >= 0)
			return res;
	return NULL;
}

/* The lock is held for only one frame at a time, so that faults can go on. */
static bool prepare_one(struct pcc_reservation *res, unsigned int threshold)
{
	int index;

	guard(spinlock_irqsave)(&pcc_reservation_lock);
	index = unprepared_frame(res, threshold);
	if (index < 0)
		return false;
	pcc_clear_uncached(pcc_reserved_block(res) + index, 1);
	__set_bit(index, res->blank);
	res->nr_blank++;
	return true;
}

/*
 * Zeroes up to @most unused frames of the reservations that have @threshold used
 * ones. The most recently filled reservation goes first.
 */
void pcc_prepare_reservations(unsigned int threshold, unsigned long most)
{
	struct pcc_reservation *res;

	while (most && (res = latest_unprepared(threshold))) {
		while (most && prepare_one(res, threshold))
			most--;
		cond_resched();
	}
}
EXPORT_SYMBOL_GPL(pcc_prepare_reservations);
