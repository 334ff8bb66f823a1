// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses where pages go when a gigabyte is emptied, and counts them. Linux's
 * free lists know nothing of gigabytes, so this takes free pages by their frames.
 */
#include <linux/migrate.h>
#include <linux/pcc/alloc.h>

#include "../../internal.h"
#include "core/core.h"
#include "gigabyte.h"

/* How far the search for free pages of one order has come. */
struct cursor {
	unsigned int gigabyte;
	unsigned long offset;
};

static struct task_struct *aiming;
static const unsigned long *targets;
static unsigned int nr_targets;
static struct cursor cursors[NR_PAGE_ORDERS];

/* The 4KB pages that were moved to free a gigabyte, or slots of one. */
PCC_COUNTER(giant_compacted_pages);

/* Until pcc_end_migration(), the calling task fills these gigabytes in turn. */
void pcc_aim_migration(const unsigned long *gigabytes, unsigned int count)
{
	targets = gigabytes;
	nr_targets = count;
	memset(cursors, 0, sizeof(cursors));
	WRITE_ONCE(aiming, current);
}

void pcc_end_migration(void)
{
	WRITE_ONCE(aiming, NULL);
}

/* Takes the start of the free chunk at @page, if there is one of at least @order. */
static bool take(struct page *page, unsigned int order)
{
	struct zone *zone = page_zone(page);
	unsigned int found;

	guard(spinlock_irqsave)(&zone->lock);
	if (!PageBuddy(page) || get_pageblock_migratetype(page) != MIGRATE_MOVABLE)
		return false;
	found = buddy_order(page);
	if (found < order || !__isolate_free_page(page, found))
		return false;
	while (found-- > order)
		__putback_isolated_page(page + (1 << found), found, MIGRATE_MOVABLE);
	return true;
}

static struct page *next_free(unsigned int order)
{
	struct cursor *at = &cursors[order];

	for (; at->gigabyte < nr_targets; at->gigabyte++, at->offset = 0) {
		while (at->offset < HPAGE_PUD_NR) {
			struct page *page = pfn_to_online_page(targets[at->gigabyte] + at->offset);

			at->offset += 1 << order;
			/* Linux keeps the lowest zone from user pages. */
			if (page && PageBuddy(page) && page_zonenum(page) >= ZONE_DMA32 &&
			    take(page, order))
				return page;
		}
	}
	return NULL;
}

static struct folio *allocate_target(struct folio *source, unsigned long stock)
{
	unsigned int order = folio_order(source);
	struct page *page = folio_test_hugetlb(source) ? NULL : next_free(order);

	if (!page)
		return alloc_migration_target(source, stock);
	post_alloc_hook(page, order, __GFP_MOVABLE);
	set_page_refcounted(page);
	if (order)
		prep_compound_page(page, order);
	return page_rmappable_folio(page);
}

/* Migrates a batch of pages for alloc_contig_range(), whoever has called that. */
int pcc_migrate_for_range(struct compact_control *cc, struct migration_target_control *stock)
{
	bool ours = READ_ONCE(aiming) == current;
	unsigned int moved = 0;
	int ret;

	ret = migrate_pages(&cc->migratepages, ours ? allocate_target : alloc_migration_target,
			    NULL, (unsigned long)stock, cc->mode, MR_CONTIG_RANGE, &moved);
	if (ours)
		atomic64_add(moved, &giant_compacted_pages.value);
	return ret;
}
