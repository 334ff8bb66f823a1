// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the blocks that the partial fragmenter left into reservations. A guest is
 * aged before its policy is chosen, so that every policy starts from the same
 * one. Had faults been reserving then, each such block would be a reservation.
 */
#include <linux/memblock.h>

#include "../../internal.h"
#include "alloc/alloc.h"
#include "alloc/reserve.h"
#include "sim.h"

static void adopt(struct page *block)
{
	struct pcc_reservation *res;
	unsigned int i, pages;

	guard(spinlock_irqsave)(&page_zone(block)->lock);
	guard(spinlock)(&pcc_reservation_lock);
	res = pcc_open_reservation(block, NULL, NULL);
	for (i = 0; i < HPAGE_PMD_NR; i += pages) {
		pages = PageBuddy(block + i) ?
			__isolate_free_page(block + i, buddy_order(block + i)) : 0;
		if (!pages) {
			pcc_use_frame(res, i);
			pages = 1;
		}
	}
}

/* Write 1, after the file drain and before any workload starts. */
static ssize_t adopt_blocks_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	unsigned long pfn;

	if (!sysfs_streq(buf, "1") || !pcc_is_reserving())
		return -EINVAL;
	for (pfn = 0; pfn < max_pfn; pfn += HPAGE_PMD_NR) {
		struct page *block = pfn_to_online_page(pfn);
		unsigned int free, used;
		struct pcc_contents held;

		if (!block || pcc_is_withheld(block) || pcc_block_is_reserved(block))
			continue;
		held = pcc_block_contents(pfn);
		free = held.pages[PCC_USE_FREE];
		used = held.pages[PCC_USE_ANONYMOUS];
		if (free && used && free + used == HPAGE_PMD_NR)
			adopt(block);
	}
	return count;
}
PCC_FILE(adopt_blocks, WO);
