// SPDX-License-Identifier: GPL-2.0
/*
 * Illuminator (Panwar, Prasad and Gopinath, ASPLOS 2018), which the kernel
 * option pcc.illuminator turns on.
 *
 * Linux has a pool of 2MB blocks for movable pages, and one for the others, to
 * which we count reclaimable pages. When a pool runs out, an allocation falls
 * back to the other, and Linux forgets that the block is now mixed. Illuminator
 * adds a third pool, of hybrid blocks:
 *
 * - An allocation tries its own pool, then the hybrid one, and only then the
 *   other. There a free block changes its owner, and a used one becomes hybrid.
 * - Compaction for a huge page moves nothing out of a hybrid block, which would
 *   not free it, and nothing into one, which would use up its room for fallbacks.
 *   We depart from that when no other room is left, since the allocation would
 *   otherwise fail where stock Linux's succeeds.
 * - A hybrid block returns to a pool when it is freed, or when compaction finds
 *   only one kind of page in it.
 */
#include <linux/mm.h>
#include <linux/page-isolation.h>

#include "../../internal.h"
#include "alloc.h"
#include "core/core.h"

DEFINE_STATIC_KEY_FALSE(pcc_illuminator);

PCC_COUNTER(hybrids_returned);

static int __init turn_on(char *unused)
{
	static_branch_enable(&pcc_illuminator);
	return 0;
}
early_param("pcc.illuminator", turn_on);

/* Returns the type of a block that has just become wholly free. Needs the zone's lock. */
int pcc_block_freed(struct page *block, int type)
{
	if (type != MIGRATE_HYBRID)
		return type;
	set_pageblock_migratetype(block, MIGRATE_MOVABLE);
	pcc_count(&hybrids_returned);
	return MIGRATE_MOVABLE;
}

/* Returns the block's type, after taking it out of the hybrid pool if it is no longer mixed. */
static int settled_type(struct page *page, unsigned long *scanned)
{
	int type = get_pageblock_migratetype(page);
	struct pcc_contents held;

	if (type != MIGRATE_HYBRID)
		return type;
	held = pcc_block_contents(pageblock_start_pfn(page_to_pfn(page)));
	*scanned += pageblock_nr_pages;
	if (!held.pages[PCC_USE_UNMOVABLE] && !held.pages[PCC_USE_UNUSABLE])
		type = MIGRATE_MOVABLE;
	else if (!held.pages[PCC_USE_ANONYMOUS] && !held.pages[PCC_USE_CACHE])
		type = MIGRATE_UNMOVABLE;
	else
		return type;
	pcc_retype_block(page, MIGRATE_HYBRID, type);
	pcc_count(&hybrids_returned);
	return type;
}

/* Proactive compaction and /proc/sys/vm/compact_memory have the order -1. */
static bool is_for_huge_pages(const struct compact_control *cc)
{
	return cc->order < 0 || cc->order >= pageblock_order;
}

bool pcc_compacts_from(struct compact_control *cc, struct page *page)
{
	int type = get_pageblock_migratetype(page);

	if (is_for_huge_pages(cc))
		return settled_type(page, &cc->total_migrate_scanned) == MIGRATE_MOVABLE;
	return cc->mode != MIGRATE_ASYNC || !cc->direct_compaction ||
	       type == cc->migratetype || type == MIGRATE_HYBRID;
}

/* Whether the partly used movable blocks lack the room to empty one more, with some to spare. */
static bool movable_pool_is_full(struct zone *zone)
{
	long wanted = 2 * pageblock_nr_pages;
	struct list_head *chunk;
	int order;

	guard(spinlock_irqsave)(&zone->lock);
	for (order = pageblock_order - 1; order >= 0; order--) {
		list_for_each(chunk, &zone->free_area[order].free_list[MIGRATE_MOVABLE]) {
			wanted -= 1 << order;
			if (wanted <= 0)
				return false;
		}
	}
	return true;
}

bool pcc_compacts_into(struct compact_control *cc, struct page *page)
{
	int type = get_pageblock_migratetype(page);

	if (type == MIGRATE_MOVABLE)
		return true;
	if (!is_for_huge_pages(cc) && !cc->ignore_block_suitable)
		return false;
	if (is_for_huge_pages(cc) && !movable_pool_is_full(cc->zone))
		return settled_type(page, &cc->total_free_scanned) == MIGRATE_MOVABLE;

	/* This is the last resort before an allocation fails. */
	if (migratetype_is_mergeable(type)) {
		pcc_retype_block(page, type, MIGRATE_HYBRID);
		pcc_count_hybrid();
	}
	return cc->ignore_block_suitable || get_pageblock_migratetype(page) == MIGRATE_HYBRID;
}

static bool free_lists_are_sound(struct zone *zone)
{
	unsigned int order, type;
	unsigned long listed;
	struct page *page;
	bool sound = true;

	guard(spinlock_irqsave)(&zone->lock);
	for (order = 0; order < NR_PAGE_ORDERS; order++) {
		struct free_area *area = &zone->free_area[order];

		listed = 0;
		for (type = 0; type < MIGRATE_TYPES; type++) {
			list_for_each_entry(page, &area->free_list[type], buddy_list) {
				sound &= PageBuddy(page) && buddy_order(page) == order &&
					 get_pageblock_migratetype(page) == type;
				listed++;
			}
		}
		sound &= listed == area->nr_free;
		if (order >= pageblock_order || !pcc_has_hybrids())
			sound &= free_area_empty(area, MIGRATE_HYBRID);
	}
	return sound;
}

/* For tests. A write warns unless each free page is on the list for its block's type. */
static ssize_t check_free_lists_store(struct kobject *kobj, struct kobj_attribute *attr,
				      const char *buf, size_t count)
{
	struct zone *zone;

	for_each_populated_zone(zone)
		if (WARN_ON(!free_lists_are_sound(zone)))
			return -EIO;
	return count;
}
PCC_FILE(check_free_lists, WO);
