// SPDX-License-Identifier: GPL-2.0
/*
 * Allocates a gigabyte, moving whatever is in the way. Trident's smart compaction
 * empties the gigabyte that holds the least, into those that hold the most. Its
 * baseline empties the first that it can, to wherever Linux allocates.
 *
 * Trident keeps running counts for each gigabyte. Those would miss the per-CPU
 * lists, so this looks at the pages when a gigabyte is wanted.
 */
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "alloc.h"
#include "core/core.h"
#include "gigabyte.h"

/* 1, the default, chooses smart compaction. 0 chooses the baseline. */
static u64 smart_compaction = 1;
PCC_TUNABLE(smart_compaction, 0, 1);

/* Only one task at a time chooses a gigabyte and empties it. */
static DEFINE_MUTEX(claim_lock);

/* What one gigabyte holds. */
struct tally {
	unsigned long pfn;
	unsigned long free;
	bool movable;
};

static struct tally survey(unsigned long first, int node)
{
	struct tally range = { .pfn = first, .movable = true };
	unsigned int slot;

	for (slot = 0; slot < PCC_SLOTS; slot++) {
		struct page *block = pfn_to_online_page(pcc_slot_pfn(first, slot));
		struct pcc_contents held = { .pages[PCC_USE_UNUSABLE] = HPAGE_PMD_NR };

		if (block && page_to_nid(block) == node)
			held = pcc_block_contents(pcc_slot_pfn(first, slot));
		range.free += held.pages[PCC_USE_FREE];
		if (held.pages[PCC_USE_UNMOVABLE] || held.pages[PCC_USE_UNUSABLE] ||
		    held.pages[PCC_USE_RESERVED])
			range.movable = false;
		cond_resched();
	}
	return range;
}

static int fullest_first(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return a->free != b->free ? (a->free > b->free ? 1 : -1) : a->pfn < b->pfn ? 1 : -1;
}

/* alloc_contig_range() heeds no watermark, and could leave the node with nothing. */
static bool has_room(int node, unsigned long pages)
{
	struct zone *zone, *zones = NODE_DATA(node)->node_zones;

	for (zone = zones; zone < zones + MAX_NR_ZONES; zone++)
		pages += high_wmark_pages(zone);
	return sum_zone_node_page_state(node, NR_FREE_PAGES) > pages + 8 * HPAGE_PMD_NR;
}

/* Turns 512 allocated 4KB pages into one folio. */
static void join(struct page *block)
{
	int i;

	/* Compaction's scanner may hold a reference for a moment. */
	for (i = 0; i < HPAGE_PMD_NR; i++)
		while (!page_ref_freeze(block + i, 1))
			cond_resched();
	prep_compound_page(block, HPAGE_PMD_ORDER);
	page_ref_unfreeze(block, 1);
	page_rmappable_folio(block);
}

static struct pcc_gigabyte *claim(unsigned long pfn, const unsigned long *wanted)
{
	struct pcc_gigabyte *gigabyte = kzalloc(sizeof(*gigabyte), GFP_KERNEL);
	unsigned int slot, end;

	if (!gigabyte)
		return NULL;
	gigabyte->pfn = pfn;
	for_each_set_bitrange(slot, end, wanted, PCC_SLOTS) {
		if (alloc_contig_range(pcc_slot_pfn(pfn, slot), pcc_slot_pfn(pfn, end),
				       MIGRATE_MOVABLE, GFP_KERNEL | __GFP_NOWARN)) {
			pcc_release_gigabyte(gigabyte);
			return NULL;
		}
		for (; slot < end; slot++) {
			join(pfn_to_page(pcc_slot_pfn(pfn, slot)));
			__set_bit(slot, gigabyte->held);
		}
	}
	return gigabyte;
}

/* Allocates the @wanted slots of the gigabyte at @pfn, or returns NULL. */
struct pcc_gigabyte *pcc_claim_slots(unsigned long pfn, const unsigned long *wanted)
{
	struct pcc_gigabyte *gigabyte = NULL;

	guard(mutex)(&claim_lock);
	pcc_aim_migration(NULL, 0);
	if (has_room(pfn_to_nid(pfn), bitmap_weight(wanted, PCC_SLOTS) << HPAGE_PMD_ORDER))
		gigabyte = claim(pfn, wanted);
	pcc_end_migration();
	return gigabyte;
}

/* Empties @source. With @targets, its pages go to the other @ranges, in their order. */
static struct pcc_gigabyte *empty(const struct tally *source, const struct tally *ranges,
				  unsigned int count, unsigned long *targets)
{
	DECLARE_BITMAP(all, PCC_SLOTS);
	struct pcc_gigabyte *gigabyte;
	unsigned int i, nr_targets = 0;

	for (i = 0; targets && i < count; i++)
		if (&ranges[i] != source && ranges[i].free)
			targets[nr_targets++] = ranges[i].pfn;
	bitmap_fill(all, PCC_SLOTS);
	pcc_aim_migration(targets, nr_targets);
	gigabyte = claim(source->pfn, all);
	pcc_end_migration();
	return gigabyte;
}

/* Allocates a whole gigabyte on @node, or returns NULL. Without @compact, it must be free. */
struct pcc_gigabyte *pcc_claim_gigabyte(int node, bool compact)
{
	unsigned long first = ALIGN_DOWN(node_start_pfn(node), HPAGE_PUD_NR);
	unsigned int i, count = DIV_ROUND_UP(node_end_pfn(node) - first, HPAGE_PUD_NR);
	struct tally *ranges __free(kfree) = kcalloc(count, sizeof(*ranges), GFP_KERNEL);
	unsigned long *targets __free(kfree) = kcalloc(count, sizeof(*targets), GFP_KERNEL);
	bool smart = READ_ONCE(smart_compaction);
	struct pcc_gigabyte *gigabyte = NULL;

	guard(mutex)(&claim_lock);
	if (!ranges || !targets || !has_room(node, HPAGE_PUD_NR))
		return NULL;
	for (i = 0; i < count; i++)
		ranges[i] = survey(first + i * HPAGE_PUD_NR, node);
	/* Either way, a gigabyte that is free already comes first. */
	for (i = 0; i < count && !gigabyte; i++)
		if (ranges[i].free == HPAGE_PUD_NR)
			gigabyte = empty(&ranges[i], ranges, count, NULL);
	if (smart)
		sort(ranges, count, sizeof(*ranges), fullest_first, NULL);
	for (i = 0; i < count && !gigabyte && compact; i++) {
		const struct tally *source = &ranges[smart ? count - 1 - i : i];

		/* A full one may be a 1GB page, and emptying it would gain nothing. */
		if (source->movable && source->free)
			gigabyte = empty(source, ranges, count, smart ? targets : NULL);
	}
	return gigabyte;
}

/* Passes a slot's folio to the caller. Returns NULL if the slot is not held. */
struct folio *pcc_take_slot(struct pcc_gigabyte *gigabyte, unsigned int slot)
{
	if (!__test_and_clear_bit(slot, gigabyte->held))
		return NULL;
	return pfn_folio(pcc_slot_pfn(gigabyte->pfn, slot));
}

/* Frees the slots that are still held. */
void pcc_release_gigabyte(struct pcc_gigabyte *gigabyte)
{
	unsigned int slot;

	for_each_set_bit(slot, gigabyte->held, PCC_SLOTS)
		folio_put(pcc_take_slot(gigabyte, slot));
	kfree(gigabyte);
}
