// SPDX-License-Identifier: GPL-2.0
/*
 * Gives back the memory that reservations keep from a program, when memory runs
 * short. Reclaim breaks the least recently filled reservations. Before Linux
 * kills a process, huge pages also give back their 4KB pages that hold only
 * zeros, which a promotion may have added.
 */
#include <linux/memblock.h>
#include <linux/oom.h>
#include <linux/shrinker.h>
#include <linux/swap.h>

#include "alloc.h"
#include "core/core.h"
#include "reserve.h"

/* The frames to free in place of a kill. */
#define RESCUE_FRAMES (8 * HPAGE_PMD_NR)

/* Huge pages that were split in place of a kill. */
PCC_COUNTER(rescue_splits);

/* With a @node, holds only a reservation on it that has unused frames. */
static struct pcc_reservation *hold_oldest(int node)
{
	struct pcc_reservation *res;

	guard(spinlock_irqsave)(&pcc_reservation_lock);
	list_for_each_entry(res, &pcc_reservations, lru) {
		if (res->state == PCC_RESERVATION_OPEN &&
		    (node == NUMA_NO_NODE || (res->nr_used < HPAGE_PMD_NR &&
					      page_to_nid(pcc_reserved_block(res)) == node))) {
			res->state = PCC_RESERVATION_HELD;
			return res;
		}
	}
	return NULL;
}

/* Linux also reclaims in order to make a huge page, which is no reason to break a reservation. */
static unsigned long reserved_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return !list_empty(&pcc_reservations) && pcc_is_short(sc->nid) ? 2 * RESCUE_FRAMES : 0;
}

static unsigned long reserved_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct pcc_reservation *res = pcc_is_short(sc->nid) ? hold_oldest(sc->nid) : NULL;
	unsigned int freed;

	if (!res)
		return SHRINK_STOP;
	freed = pcc_break_reservation(res);
	mm_account_reclaimed_pages(freed);
	return freed;
}

/* Linux maps the zero page in place of each all-zero page of a folio that it splits. */
static unsigned int split_if_padded(struct page *block)
{
	struct folio *folio = folio_get_nontail_page(block);
	unsigned int i, zero = 0;

	if (!folio)
		return 0;
	if (folio_test_anon(folio) && folio_test_pmd_mappable(folio) &&
	    !folio_test_hugetlb(folio) && folio_trylock(folio)) {
		for (i = 0; i < folio_nr_pages(folio); i++)
			zero += !memchr_inv(page_address(block + i), 0, PAGE_SIZE);
		if (zero && !split_folio(folio))
			pcc_count(&rescue_splits);
		else
			zero = 0;
		folio_unlock(folio);
	}
	folio_put(folio);
	return zero;
}

static int rescue(struct notifier_block *block, unsigned long unused, void *data)
{
	unsigned long *freed = data, pfn;
	struct pcc_reservation *res;

	/* Even a full one counts, since compaction can use its block once it is broken. */
	while (*freed < RESCUE_FRAMES && (res = hold_oldest(NUMA_NO_NODE)))
		*freed += pcc_break_reservation(res) + 1;
	if (*freed)
		return NOTIFY_OK;
	lru_add_drain();
	for (pfn = 0; pfn < max_pfn && *freed < RESCUE_FRAMES; pfn += HPAGE_PMD_NR)
		if (pfn_to_online_page(pfn))
			*freed += split_if_padded(pfn_to_page(pfn));
	return NOTIFY_OK;
}

/* Turns reservations on, if they are not on yet, and starts to watch for a shortage. */
int pcc_start_reserving(void)
{
	static struct notifier_block before_a_kill = { .notifier_call = rescue };
	static DEFINE_MUTEX(start_lock);
	struct shrinker *shrinker;

	guard(mutex)(&start_lock);
	if (pcc_is_reserving())
		return 0;
	shrinker = shrinker_alloc(SHRINKER_NUMA_AWARE, "pcc-reservations");
	if (!shrinker || pcc_enable_reservations()) {
		shrinker_free(shrinker);
		return -ENOMEM;
	}
	shrinker->count_objects = reserved_count;
	shrinker->scan_objects = reserved_scan;
	shrinker->seeks = 0;
	shrinker_register(shrinker);
	return register_oom_notifier(&before_a_kill);
}
