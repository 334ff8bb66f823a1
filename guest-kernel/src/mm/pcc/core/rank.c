// SPDX-License-Identifier: GPL-2.0
/* Builds lists of candidates, and sorts them into the order in which to promote them. */
#include <linux/slab.h>
#include <linux/sort.h>

#include "core.h"

#define ASCENDING(a, b) (((a) > (b)) - ((a) < (b)))

/* Candidates lost because their list could not grow. */
PCC_COUNTER(candidates_lost);

int pcc_list_add(struct pcc_list *list, struct pcc_candidate candidate)
{
	if (list->nr == list->capacity) {
		unsigned int capacity = max(2 * list->capacity, 128U);
		struct pcc_candidate *items;

		items = kvrealloc(list->items, array_size(capacity, sizeof(*items)),
				  GFP_KERNEL | __GFP_NOWARN);
		if (!items) {
			pcc_count(&candidates_lost);
			return -ENOMEM;
		}
		list->items = items;
		list->capacity = capacity;
	}
	list->items[list->nr++] = candidate;
	return 0;
}
EXPORT_SYMBOL_GPL(pcc_list_add);

/* Drops the candidates whose score is 0. */
void pcc_list_drop_idle(struct pcc_list *list)
{
	struct pcc_candidate *c, *kept = list->items;

	pcc_for_each(c, list)
		if (c->score)
			*kept++ = *c;
	list->nr = kept - list->items;
}
EXPORT_SYMBOL_GPL(pcc_list_drop_idle);

static int by_region(const void *left, const void *right)
{
	const struct pcc_candidate *a = left, *b = right;

	return ASCENDING(a->process, b->process) ?: ASCENDING(a->addr, b->addr);
}

/* Merges the candidates for a region that several cores reported, adding their scores. */
void pcc_list_merge(struct pcc_list *list)
{
	struct pcc_candidate *c, *last = list->items;

	if (!list->nr)
		return;
	sort(list->items, list->nr, sizeof(*c), by_region, NULL);
	for (c = last + 1; c < list->items + list->nr; c++) {
		if (by_region(last, c)) {
			*++last = *c;
			continue;
		}
		last->score += c->score;
		last->rank = min(last->rank, c->rank);
		last->huge |= c->huge;
	}
	list->nr = last + 1 - list->items;
}
EXPORT_SYMBOL_GPL(pcc_list_merge);

static int by_priority(const struct pcc_candidate *a, const struct pcc_candidate *b)
{
	return ASCENDING(b->process->biased, a->process->biased) ?:
	       ASCENDING(b->process->priority, a->process->priority);
}

static int by_score(const void *left, const void *right)
{
	const struct pcc_candidate *a = left, *b = right;

	return by_priority(a, b) ?: ASCENDING(b->score, a->score) ?:
	       ASCENDING(a->rank, b->rank) ?: by_region(a, b);
}

static int by_rank(const void *left, const void *right)
{
	const struct pcc_candidate *a = left, *b = right;

	return ASCENDING(a->rank, b->rank) ?: by_score(a, b);
}

static int by_turn(const void *left, const void *right)
{
	const struct pcc_candidate *a = left, *b = right;

	return by_priority(a, b) ?: ASCENDING(a->turn, b->turn);
}

/**
 * pcc_rank - sort candidates, best first
 * @round:	the round that they belong to
 * @list:	the candidates
 * @order:	how to order candidates whose processes have the same priority
 *
 * Biased processes come first, then those of higher priority. In round-robin
 * order the processes take turns, and a different one starts each round. Within
 * a process, the cores that reported its regions take turns.
 */
void pcc_rank(struct pcc_round *round, struct pcc_list *list,
	      enum pcc_order order)
{
	unsigned int n = round->nr_processes;
	struct pcc_candidate *c;
	struct pcc_process *p;

	if (order == PCC_HIGHEST_SCORE) {
		sort(list->items, list->nr, sizeof(*c), by_score, NULL);
		return;
	}
	sort(list->items, list->nr, sizeof(*c), by_rank, NULL);
	pcc_for_each_process(p, round)
		p->turns = 0;
	pcc_for_each(c, list) {
		unsigned int place = (c->process - round->processes + round->number) % n;

		c->turn = c->process->turns++ * n + place;
	}
	sort(list->items, list->nr, sizeof(*c), by_turn, NULL);
}
EXPORT_SYMBOL_GPL(pcc_rank);
