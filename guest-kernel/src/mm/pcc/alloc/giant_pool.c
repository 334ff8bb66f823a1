// SPDX-License-Identifier: GPL-2.0
/*
 * A pool of gigabytes that are zeroed in advance, so that a 1GB fault need not
 * wait for zeroing. A shrinker frees them when memory is short.
 */
#include <linux/highmem.h>
#include <linux/shrinker.h>
#include <linux/swap.h>

#include "alloc.h"
#include "core/core.h"
#include "gigabyte.h"

/* The gigabytes to keep ready on each node. */
static unsigned int wanted;
static unsigned int ready[MAX_NUMNODES];
static DEFINE_SPINLOCK(pool_lock);
static LIST_HEAD(pool);

PCC_COUNTER(gigabytes_prezeroed);

void pcc_zero_slot(struct folio *folio)
{
	int i;

	for (i = 0; i < HPAGE_PMD_NR; i++)
		clear_highpage(folio_page(folio, i));
	cond_resched();
}

/* Zeroes one free gigabyte of @node, if its pool is short. Returns whether it did. */
bool pcc_pool_gigabyte(int node)
{
	struct pcc_gigabyte *gigabyte;
	unsigned int slot;

	gigabyte = READ_ONCE(ready[node]) < wanted ? pcc_claim_gigabyte(node, false) : NULL;
	if (!gigabyte)
		return false;
	for (slot = 0; slot < PCC_SLOTS; slot++)
		pcc_zero_slot(pfn_folio(pcc_slot_pfn(gigabyte->pfn, slot)));
	gigabyte->zeroed = true;
	pcc_count(&gigabytes_prezeroed);

	guard(spinlock)(&pool_lock);
	list_add_tail(&gigabyte->node, &pool);
	ready[node]++;
	return true;
}

/* Takes a gigabyte of @node from the pool, or returns NULL. */
struct pcc_gigabyte *pcc_pooled_gigabyte(int node)
{
	struct pcc_gigabyte *gigabyte;

	guard(spinlock)(&pool_lock);
	list_for_each_entry(gigabyte, &pool, node) {
		if (pfn_to_nid(gigabyte->pfn) == node) {
			list_del(&gigabyte->node);
			ready[node]--;
			return gigabyte;
		}
	}
	return NULL;
}

/* Linux also reclaims in order to make a huge page, which is no reason to give a gigabyte up. */
static unsigned long pool_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return READ_ONCE(ready[sc->nid]) && pcc_is_short(sc->nid) ? HPAGE_PUD_NR : 0;
}

static unsigned long pool_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct pcc_gigabyte *gigabyte = pcc_is_short(sc->nid) ? pcc_pooled_gigabyte(sc->nid) : NULL;

	if (!gigabyte)
		return SHRINK_STOP;
	pcc_release_gigabyte(gigabyte);
	mm_account_reclaimed_pages(HPAGE_PUD_NR);
	return HPAGE_PUD_NR;
}

static ssize_t giant_pool_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(wanted));
}

/*
 * The gigabytes to keep zeroed on each node. The default is 0. A write fills the
 * pool before it returns, as far as there are free gigabytes.
 */
static ssize_t giant_pool_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	static DEFINE_MUTEX(store_lock);
	static struct shrinker *shrinker;
	int node;

	guard(mutex)(&store_lock);
	if (!shrinker) {
		shrinker = shrinker_alloc(SHRINKER_NUMA_AWARE, "pcc-gigabytes");
		if (!shrinker)
			return -ENOMEM;
		shrinker->count_objects = pool_count;
		shrinker->scan_objects = pool_scan;
		shrinker->seeks = 0;
		shrinker_register(shrinker);
	}
	if (kstrtouint(buf, 10, &wanted))
		return -EINVAL;
	for_each_node_state(node, N_MEMORY)
		while (pcc_pool_gigabyte(node))
			cond_resched();
	return count;
}
PCC_FILE(giant_pool, RW);
