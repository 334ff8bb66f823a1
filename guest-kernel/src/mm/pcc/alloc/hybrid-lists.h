/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Illuminator's work on the free lists; hybrid.c describes the whole. This is
 * included in mm/page_alloc.c, since it needs that file's static functions.
 */
#include "alloc.h"

/* The per-CPU lists would treat a hybrid block's free page as movable. */
static inline bool pcc_bypasses_pcp(int type)
{
	return is_migrate_isolate(type) || (pcc_has_hybrids() && type == MIGRATE_HYBRID);
}

/* A block that was kept for atomic allocations may hold pages of either kind. */
static inline int pcc_unreserved_type(int wanted)
{
	return pcc_has_hybrids() ? MIGRATE_HYBRID : wanted;
}

static bool pcc_wholly_free(struct page *page)
{
	struct page *chunk = pfn_to_page(find_large_buddy(pageblock_start_pfn(page_to_pfn(page))));

	return PageBuddy(chunk) && buddy_order(chunk) >= pageblock_order;
}

/* Does nothing if the block's type is no longer @from, or if the block is wholly free. */
void pcc_retype_block(struct page *page, int from, int to)
{
	struct zone *zone = page_zone(page);

	guard(spinlock_irqsave)(&zone->lock);
	if (get_pageblock_migratetype(page) == from && !pcc_wholly_free(page))
		move_freepages_block(zone, page, from, to);
}

/* Takes from the other pool's largest free chunk, so that one block serves many fallbacks. */
static struct page *pcc_rmqueue_other_pool(struct zone *zone, int order, int type,
					   unsigned int alloc_flags)
{
	int found, least = order;
	bool can_steal;

	if (alloc_flags & ALLOC_NOFRAGMENT)
		least = max_t(int, order, pageblock_order);
	for (found = MAX_PAGE_ORDER; found >= least; found--) {
		struct free_area *area = &zone->free_area[found];
		int other = find_suitable_fallback(area, found, type, false, &can_steal);
		struct page *page;

		if (other < 0)
			continue;
		page = get_page_from_free_area(area, other);
		trace_mm_page_alloc_extfrag(page, order, found, type, other);
		if (found >= pageblock_order)
			return try_to_steal_block(zone, page, found, order, type, alloc_flags);

		/* Stock Linux's own answer to a fallback is kept. */
		if (can_steal && boost_watermark(zone) && (alloc_flags & ALLOC_KSWAPD))
			set_bit(ZONE_BOOSTED_WATERMARK, &zone->flags);
		/* A block that crosses the end of its zone cannot change its type. */
		if (move_freepages_block(zone, page, other, MIGRATE_HYBRID) < 0)
			return __rmqueue_smallest(zone, order, other);
		pcc_count_hybrid();
		return __rmqueue_smallest(zone, order, MIGRATE_HYBRID);
	}
	return NULL;
}

/* For when the request's own lists are empty. It looks in every list that stock Linux would. */
static noinline struct page *pcc_rmqueue_fallback(struct zone *zone, unsigned int order,
						  int type, unsigned int alloc_flags)
{
	struct page *page = NULL;

	if (type != MIGRATE_MOVABLE)
		page = __rmqueue_smallest(zone, order, type == MIGRATE_UNMOVABLE ?
					  MIGRATE_RECLAIMABLE : MIGRATE_UNMOVABLE);
	page = page ?: __rmqueue_smallest(zone, order, MIGRATE_HYBRID);
	return page ?: pcc_rmqueue_other_pool(zone, order, type, alloc_flags);
}
