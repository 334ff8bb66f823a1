/* SPDX-License-Identifier: GPL-2.0 */
/* Reservations, for the operations that fill, promote and empty them. reserve.c explains them. */
#ifndef _MM_PCC_RESERVE_H
#define _MM_PCC_RESERVE_H

#include <linux/mm.h>
#include <linux/pcc/alloc.h>

enum pcc_reservation_state {
	PCC_RESERVATION_NONE,
	PCC_RESERVATION_OPEN,
	PCC_RESERVATION_HELD,	/* only its holder may take its frames, or end it */
};

/**
 * struct pcc_reservation - a 2MB block that is set aside for one region
 * @state:	whether the block is reserved
 * @lru:	its place among all reservations, the least recently filled first
 * @table:	the region's page table, which is only ever compared
 * @mm:		likewise, the table's address space
 * @used:	the frames that have been given out, and not freed since
 * @blank:	the unused frames that are zeroed already
 * @nr_used:	the weight of @used
 * @nr_blank:	the weight of @blank
 * @next_try:	the value of @nr_used from which a fault may next ask for a promotion
 * @active_at:	the value of pcc_reservation_clock at its last fill or free
 * @walks:	a measure of the region's walks, for the policy's use
 */
struct pcc_reservation {
	enum pcc_reservation_state state;
	struct list_head lru;
	const struct ptdesc *table;
	const struct mm_struct *mm;
	DECLARE_BITMAP(used, PTRS_PER_PTE);
	DECLARE_BITMAP(blank, PTRS_PER_PTE);
	unsigned int nr_used, nr_blank, next_try;
	u64 active_at;
	u64 walks;
};

/* The lock guards the list, the clock, and every field of every reservation. */
extern spinlock_t pcc_reservation_lock;
extern struct list_head pcc_reservations;
extern u64 pcc_reservation_clock;

int pcc_enable_reservations(void);
struct page *pcc_reserved_block(const struct pcc_reservation *res);
unsigned int pcc_unused_frames(unsigned long pfn);

/* These need the lock. */
struct pcc_reservation *pcc_open_reservation(struct page *block, struct ptdesc *table,
					     const struct mm_struct *mm);
struct pcc_reservation *pcc_find_reservation(const struct ptdesc *table,
					     const struct mm_struct *mm);
bool pcc_use_frame(struct pcc_reservation *res, unsigned int index);

/* These are for a reservation that the caller holds, and end the hold. */
void pcc_reopen_reservation(struct pcc_reservation *res);
unsigned int pcc_break_reservation(struct pcc_reservation *res);
struct folio *pcc_reservation_to_folio(struct pcc_reservation *res);

/* pressure.c */
int pcc_start_reserving(void);

#endif /* _MM_PCC_RESERVE_H */
