// SPDX-License-Identifier: GPL-2.0
/*
 * Finds what a 2MB block holds by looking at each of its pages. The block's
 * migrate type cannot say, since stock Linux does not record that it is mixed.
 *
 * This takes no lock and drains no list, so that it changes nothing. A page
 * whose use is changing meanwhile may be counted under either use.
 */
#include <linux/mm.h>

#include "../../internal.h"
#include "alloc.h"
#include "core/core.h"
#include "reserve.h"

static enum pcc_use use_of(struct page *page)
{
	struct folio *folio = page_folio(page);

	if (PageReserved(page))
		return PCC_USE_UNUSABLE;
	/*
	 * It is on a per-CPU free list, or in a reservation. Or it is a tail of an
	 * allocation that is not compound, whose first page shows that it is in use.
	 */
	if (!folio_ref_count(folio))
		return PCC_USE_FREE;
	if (folio_test_slab(folio))
		return PCC_USE_UNMOVABLE;
	if (folio_test_pmd_mappable(folio))
		return PCC_USE_HUGE;
	if (!READ_ONCE(folio->mapping))
		return PCC_USE_UNMOVABLE;
	return folio_test_swapbacked(folio) ? PCC_USE_ANONYMOUS : PCC_USE_CACHE;
}

/* The order of the free chunk that starts at @page, or -1. */
static int free_order(struct page *page)
{
	unsigned int order = buddy_order_unsafe(page);

	return PageBuddy(page) && order <= MAX_PAGE_ORDER ? order : -1;
}

/* @pfn is the first frame of a block that is online. */
struct pcc_contents pcc_block_contents(unsigned long pfn)
{
	struct page *first = pfn_to_page(ALIGN_DOWN(pfn, MAX_ORDER_NR_PAGES));
	struct pcc_contents found = {};
	unsigned int done, pages;

	/* A chunk of the highest order covers two blocks, and only its first page says so. */
	if (free_order(first) != MAX_PAGE_ORDER)
		first = pfn_to_page(pfn);
	for (done = 0; done < HPAGE_PMD_NR; done += pages) {
		int order = free_order(first + done);
		enum pcc_use use = order < 0 ? use_of(first + done) : PCC_USE_FREE;

		pages = use == PCC_USE_HUGE ? HPAGE_PMD_NR : 1 << max(order, 0);
		pages = min_t(unsigned int, pages, HPAGE_PMD_NR - done);
		found.pages[use] += pages;
		found.free_chunks += order >= 0;
	}
	pages = min(pcc_unused_frames(pfn), found.pages[PCC_USE_FREE]);
	found.pages[PCC_USE_RESERVED] = pages;
	found.pages[PCC_USE_FREE] -= pages;
	return found;
}

/* The wholly free blocks on the buddy lists. */
unsigned long pcc_free_blocks(void)
{
	unsigned long blocks = 0;
	struct zone *zone;
	int order;

	for_each_populated_zone(zone)
		for (order = HPAGE_PMD_ORDER; order < NR_PAGE_ORDERS; order++)
			blocks += READ_ONCE(zone->free_area[order].nr_free) <<
				  (order - HPAGE_PMD_ORDER);
	return blocks;
}
PCC_GAUGE(free_blocks, pcc_free_blocks());

/* Whether @node is short of memory, and not only of whole blocks. */
bool pcc_is_short(int node)
{
	struct zone *zone, *zones = NODE_DATA(node)->node_zones;

	for (zone = zones; zone < zones + MAX_NR_ZONES; zone++)
		if (managed_zone(zone) &&
		    zone_watermark_ok(zone, 0, high_wmark_pages(zone) + HPAGE_PMD_NR,
				      gfp_zone(GFP_HIGHUSER_MOVABLE), 0))
			return false;
	return true;
}
