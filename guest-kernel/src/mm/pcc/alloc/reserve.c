// SPDX-License-Identifier: GPL-2.0
/*
 * Reservations, after Navarro and others (OSDI 2002). A reservation sets an
 * aligned 2MB block aside for one region, whose faults then take the block's
 * frames at their own offsets. The region can later become a huge page where it
 * lies.
 *
 * A used frame is an ordinary 4KB folio. When Linux frees it, it comes back to
 * its reservation, as in FreeBSD, and the block is freed with its last frame.
 * An unused frame has no references and is on no free list.
 *
 * A reservation is found through the region's page table. It therefore follows
 * an aligned mremap, and a fork does not inherit it. Nothing here is trusted to
 * say what is mapped: promotion checks the page table itself.
 */
#include <linux/memblock.h>
#include <linux/slab.h>

#include "../../internal.h"
#include "core/core.h"
#include "reserve.h"

DEFINE_STATIC_KEY_FALSE(pcc_reserving);
DEFINE_SPINLOCK(pcc_reservation_lock);
LIST_HEAD(pcc_reservations);
u64 pcc_reservation_clock;

/* One for each block of physical memory. */
static struct pcc_reservation *all;
static unsigned long nr_blocks;

static long unused_frames, most_unused_frames;
PCC_GAUGE(reserved_bytes, PFN_PHYS(READ_ONCE(unused_frames)));
PCC_GAUGE(peak_reserved_bytes, PFN_PHYS(READ_ONCE(most_unused_frames)));

PCC_COUNTER(reservations_made);
PCC_COUNTER(reservations_broken);

/* Call it once. */
int pcc_enable_reservations(void)
{
	nr_blocks = DIV_ROUND_UP(max_pfn, HPAGE_PMD_NR);
	all = kvcalloc(nr_blocks, sizeof(*all), GFP_KERNEL);
	if (!all)
		return -ENOMEM;
	static_branch_enable(&pcc_reserving);
	return 0;
}

static struct pcc_reservation *reservation_at(unsigned long pfn)
{
	return &all[pfn >> HPAGE_PMD_ORDER];
}

struct page *pcc_reserved_block(const struct pcc_reservation *res)
{
	return pfn_to_page((res - all) << HPAGE_PMD_ORDER);
}

/* Compaction would gain nothing from such a block, since its frames would come back to it. */
bool pcc_block_is_reserved(struct page *page)
{
	return READ_ONCE(reservation_at(page_to_pfn(page))->state) != PCC_RESERVATION_NONE;
}

unsigned int pcc_unused_frames(unsigned long pfn)
{
	if (!pcc_is_reserving() || !pcc_block_is_reserved(pfn_to_page(pfn)))
		return 0;
	return HPAGE_PMD_NR - READ_ONCE(reservation_at(pfn)->nr_used);
}

static void count_unused(long change)
{
	unused_frames += change;
	most_unused_frames = max(most_unused_frames, unused_frames);
}

/* All of @block's frames start unused. With no @table, no fault will find the reservation. */
struct pcc_reservation *pcc_open_reservation(struct page *block, struct ptdesc *table,
					     const struct mm_struct *mm)
{
	struct pcc_reservation *res = reservation_at(page_to_pfn(block));

	*res = (struct pcc_reservation) {
		.state = PCC_RESERVATION_OPEN,
		.table = table,
		.mm = mm,
	};
	list_add_tail(&res->lru, &pcc_reservations);
	/* x86 does not use this field of a last-level table. */
	if (table)
		table->pt_index = res - all;
	count_unused(HPAGE_PMD_NR);
	pcc_count(&reservations_made);
	return res;
}

/* Returns the table's reservation if that is open. A new table's pt_index may hold anything. */
struct pcc_reservation *pcc_find_reservation(const struct ptdesc *table,
					     const struct mm_struct *mm)
{
	struct pcc_reservation *res = table->pt_index < nr_blocks ? &all[table->pt_index] : NULL;

	return res && res->state == PCC_RESERVATION_OPEN && res->table == table &&
	       res->mm == mm ? res : NULL;
}

/* Marks an unused frame as used. Returns whether it is zeroed already. */
bool pcc_use_frame(struct pcc_reservation *res, unsigned int index)
{
	bool blank = __test_and_clear_bit(index, res->blank);

	__set_bit(index, res->used);
	res->nr_used++;
	res->nr_blank -= blank;
	res->active_at = pcc_reservation_clock;
	list_move_tail(&res->lru, &pcc_reservations);
	count_unused(-1);
	return blank;
}

/* Ends a reservation that the caller holds, and gives the frames that were used in @used. */
static void end(struct pcc_reservation *res, unsigned long *used)
{
	guard(spinlock_irqsave)(&pcc_reservation_lock);
	bitmap_copy(used, res->used, PTRS_PER_PTE);
	count_unused((long)res->nr_used - HPAGE_PMD_NR);
	list_del(&res->lru);
	res->state = PCC_RESERVATION_NONE;
}

/* Gives the unused frames to Linux, in the largest aligned chunks. Returns their number. */
static unsigned int release(struct pcc_reservation *res)
{
	struct page *block = pcc_reserved_block(res);
	DECLARE_BITMAP(used, PTRS_PER_PTE);
	unsigned int start, stop, at, order;

	end(res, used);
	for_each_clear_bitrange(start, stop, used, PTRS_PER_PTE) {
		for (at = start; at < stop; at += 1 << order) {
			order = min_t(unsigned int, __ffs(at | HPAGE_PMD_NR), ilog2(stop - at));
			set_page_refcounted(block + at);
			__free_pages(block + at, order);
		}
	}
	return HPAGE_PMD_NR - bitmap_weight(used, PTRS_PER_PTE);
}

/* The used frames stay where they are, as ordinary pages. Returns how many frames it freed. */
unsigned int pcc_break_reservation(struct pcc_reservation *res)
{
	pcc_count(&reservations_broken);
	return release(res);
}

void pcc_reopen_reservation(struct pcc_reservation *res)
{
	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		if (res->nr_used) {
			res->state = PCC_RESERVATION_OPEN;
			return;
		}
	}
	release(res);
}

/* Turns a reservation with no used frame into a new huge folio. Its contents are kept. */
struct folio *pcc_reservation_to_folio(struct pcc_reservation *res)
{
	struct page *block = pcc_reserved_block(res);
	DECLARE_BITMAP(used, PTRS_PER_PTE);

	end(res, used);
	VM_BUG_ON(!bitmap_empty(used, PTRS_PER_PTE));
	post_alloc_hook(block, HPAGE_PMD_ORDER, 0);
	set_page_refcounted(block);
	prep_compound_page(block, HPAGE_PMD_ORDER);
	return page_rmappable_folio(block);
}

/* Linux has made @frame ready to be freed. Returns whether its reservation takes it instead. */
bool pcc_take_back(struct page *frame)
{
	unsigned long pfn = page_to_pfn(frame);
	struct pcc_reservation *res = reservation_at(pfn);

	if (READ_ONCE(res->state) == PCC_RESERVATION_NONE)
		return false;
	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		if (res->state == PCC_RESERVATION_NONE ||
		    !__test_and_clear_bit(pfn % HPAGE_PMD_NR, res->used))
			return false;
		res->nr_used--;
		res->next_try = min_t(unsigned int, res->next_try, HPAGE_PMD_NR);
		res->active_at = pcc_reservation_clock;
		unused_frames++;
		if (res->nr_used || res->state == PCC_RESERVATION_HELD)
			return true;
		res->state = PCC_RESERVATION_HELD;
	}
	release(res);
	return true;
}
