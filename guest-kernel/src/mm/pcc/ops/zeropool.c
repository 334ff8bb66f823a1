// SPDX-License-Identifier: GPL-2.0
/*
 * A pool of 2MB pages that are zeroed in advance, so that a huge fault need not
 * wait for zeroing. A shrinker frees them when memory is short.
 */
#include <linux/cpuset.h>
#include <linux/mempolicy.h>
#include <linux/pcc/pages.h>
#include <linux/shrinker.h>

#include "../../internal.h"
#include "ops.h"

PCC_COUNTER(blocks_prezeroed);
PCC_COUNTER(faults_prezeroed);

static DEFINE_SPINLOCK(pool_lock);
static LIST_HEAD(pool);
static unsigned long pool_size;

/* Non-temporal stores keep the zeros out of the caches. */
void pcc_clear_uncached(struct page *first, unsigned int pages)
{
	u64 *word = page_address(first), *end = word + pages * PAGE_SIZE / sizeof(*word);

	for (; word < end; word++)
		asm volatile("movnti %1, %0" : "=m" (*word) : "r" (0UL));
	/* The zeros must be visible before the pages are used. */
	wmb();
	pcc_count_zeroed(pages);
}

/* Fills the pool to @blocks pages. It takes only free blocks, and never compacts. */
void pcc_prezero(unsigned int blocks)
{
	while (READ_ONCE(pool_size) < blocks) {
		struct folio *folio;

		folio = __folio_alloc_node(GFP_TRANSHUGE_LIGHT, HPAGE_PMD_ORDER,
					   numa_node_id());
		if (!folio)
			return;
		pcc_clear_uncached(&folio->page, HPAGE_PMD_NR);
		/* No other new folio has this flag, so pcc_zero_huge() can tell. */
		__folio_mark_uptodate(folio);
		pcc_count(&blocks_prezeroed);
		scoped_guard(spinlock, &pool_lock) {
			list_add(&folio->lru, &pool);
			pool_size++;
		}
		cond_resched();
	}
}
EXPORT_SYMBOL_GPL(pcc_prezero);

static struct folio *take(int node)
{
	struct folio *folio;

	guard(spinlock)(&pool_lock);
	list_for_each_entry(folio, &pool, lru) {
		if (node != NUMA_NO_NODE && folio_nid(folio) != node)
			continue;
		list_del(&folio->lru);
		pool_size--;
		return folio;
	}
	return NULL;
}

struct folio *pcc_alloc_huge(gfp_t gfp, struct vm_area_struct *vma,
			     unsigned long addr)
{
	struct folio *folio = NULL;

	/* The pool serves only faults that would allocate on their own node. */
	if (READ_ONCE(pool_size) && !vma_policy(vma) && !current->mempolicy &&
	    node_isset(numa_node_id(), cpuset_current_mems_allowed))
		folio = take(numa_node_id());
	return folio ?: vma_alloc_folio(gfp, HPAGE_PMD_ORDER, vma, addr, true);
}

void pcc_zero_huge(struct folio *folio, unsigned long addr)
{
	if (folio_test_uptodate(folio))
		pcc_count(&faults_prezeroed);
	else
		folio_zero_user(folio, addr);
}

static unsigned long pool_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return READ_ONCE(pool_size) * HPAGE_PMD_NR;
}

static unsigned long pool_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct folio *folio = take(NUMA_NO_NODE);

	if (!folio)
		return SHRINK_STOP;
	folio_put(folio);
	return HPAGE_PMD_NR;
}

static int __init pcc_zeropool_init(void)
{
	struct shrinker *shrinker = shrinker_alloc(0, "pcc-zeropool");

	if (!shrinker)
		return -ENOMEM;
	shrinker->count_objects = pool_count;
	shrinker->scan_objects = pool_scan;
	shrinker->seeks = 0;
	shrinker_register(shrinker);
	return 0;
}
late_initcall(pcc_zeropool_init);
