// SPDX-License-Identifier: GPL-2.0
/*
 * Fragments memory as the paper did. Free memory is capped, and a share of the
 * free 2MB blocks each get one pinned page, so that they cannot become huge
 * pages.
 *
 * The pinned pages are allocated as movable, but are never put on the LRU, so
 * nothing can move them. The rest of each block thus stays on the movable free
 * lists, where a program that is loading takes it before it breaks up a whole
 * block.
 */
#include <linux/mutex.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "sim.h"

#define MILLION 1000000

static DEFINE_MUTEX(fragment_lock);
static LIST_HEAD(held_blocks);
static LIST_HEAD(pinned_pages);
static u64 nr_pinned;
PCC_GAUGE(pinned_blocks, READ_ONCE(nr_pinned));
/* The blocks that the cap left free, before any was pinned. */
static u64 nr_offered;
PCC_GAUGE(offered_blocks, READ_ONCE(nr_offered));

/* Whether the cap on free memory holds this block. */
bool pcc_is_withheld(struct page *block)
{
	return page_private(block) == (unsigned long)&held_blocks;
}

static void release_all(void)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, &held_blocks, lru) {
		list_del(&page->lru);
		__free_pages(page, HPAGE_PMD_ORDER);
	}
	list_for_each_entry_safe(page, next, &pinned_pages, lru) {
		list_del(&page->lru);
		__free_page(page);
	}
	nr_pinned = 0;
	nr_offered = 0;
}

static void pin_one_page(struct page *block)
{
	int i;

	split_page(block, HPAGE_PMD_ORDER);
	list_add(&block->lru, &pinned_pages);
	for (i = 1; i < HPAGE_PMD_NR; i++)
		__free_page(block + i);
	nr_pinned++;
}

/* Leaves @wanted blocks free on @node, and pins a page in @ppm millionths of them. */
static int fragment_node(int node, unsigned long wanted, unsigned long ppm)
{
	gfp_t gfp = (GFP_HIGHUSER_MOVABLE | __GFP_THISNODE | __GFP_NOWARN |
		     __GFP_MEMALLOC) & ~__GFP_RECLAIM;
	unsigned long i, found = 0;
	struct page *page;
	LIST_HEAD(blocks);

	while ((page = alloc_pages_node(node, gfp, HPAGE_PMD_ORDER))) {
		list_add_tail(&page->lru, &blocks);
		found++;
	}
	for (i = 0; found >= wanted && i < wanted; i++) {
		page = list_first_entry(&blocks, struct page, lru);
		list_del(&page->lru);
		if ((i + 1) * ppm / MILLION > i * ppm / MILLION)
			pin_one_page(page);
		else
			__free_pages(page, HPAGE_PMD_ORDER);
		cond_resched();
	}
	nr_offered += i;
	list_for_each_entry(page, &blocks, lru)
		set_page_private(page, (unsigned long)&held_blocks);
	list_splice(&blocks, &held_blocks);
	return found >= wanted ? 0 : -ENOSPC;
}

/*
 * Takes "BYTES PPM NODES". The listed nodes are left BYTES of free memory in
 * equal shares, and PPM millionths of those blocks, evenly spread, get a pinned
 * page. "0" undoes it.
 */
static ssize_t fragment_store(struct kobject *kobj, struct kobj_attribute *attr,
			      const char *buf, size_t count)
{
	unsigned long bytes = 0, ppm = 0;
	nodemask_t nodes = NODE_MASK_NONE;
	int node, list = 0, err = 0;

	if (!sysfs_streq(buf, "0") &&
	    (sscanf(buf, "%lu %lu %n", &bytes, &ppm, &list) != 2 || !bytes ||
	     ppm > MILLION || nodelist_parse(buf + list, nodes) ||
	     nodes_empty(nodes) || !nodes_subset(nodes, node_states[N_MEMORY])))
		return -EINVAL;

	guard(mutex)(&fragment_lock);
	release_all();
	lru_add_drain_all();
	drain_all_pages(NULL);
	for_each_node_mask(node, nodes) {
		err = fragment_node(node, DIV_ROUND_UP(bytes / nodes_weight(nodes), PMD_SIZE),
				    ppm);
		if (err) {
			release_all();
			break;
		}
	}
	drain_all_pages(NULL);
	return err ?: count;
}
PCC_FILE(fragment, WO);

/* A write returns the pages on the per-CPU lists, which keep free blocks from being whole. */
static ssize_t drain_store(struct kobject *kobj, struct kobj_attribute *attr,
			   const char *buf, size_t count)
{
	lru_add_drain_all();
	drain_all_pages(NULL);
	return count;
}
PCC_FILE(drain, WO);
