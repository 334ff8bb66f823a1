// SPDX-License-Identifier: GPL-2.0
/*
 * Promotion, which Linux calls a collapse. A candidate may be out of date, so
 * it is checked against the live address space before Linux's own MADV_COLLAPSE
 * code is called. A region that lies in a reservation is promoted there instead.
 */
#include <linux/mempolicy.h>
#include <linux/pagemap.h>
#include <linux/swap.h>

#include "../../internal.h"
#include "ops.h"

/* The most regions to promote in one round, over all cores. The default is the paper's 128. */
u64 regions_to_promote = 128;
EXPORT_SYMBOL_GPL(regions_to_promote);
PCC_TUNABLE(regions_to_promote, 0, UINT_MAX);

/* The order of promotion: 0 for round robin, or 1, the default, for the most walks first. */
u64 promotion_policy = PCC_HIGHEST_SCORE;
EXPORT_SYMBOL_GPL(promotion_policy);
PCC_TUNABLE(promotion_policy, PCC_ROUND_ROBIN, PCC_HIGHEST_SCORE);

PCC_COUNTER(promotions_tried);
/* A program's own MADV_COLLAPSE calls that the policy or its budget refused. */
PCC_COUNTER(own_collapses_refused);

static struct outcome {
	const char *reason;
	const char *name;
	struct pcc_counter counter;
} outcomes[PCC_NR_RESULTS] = {
	[PCC_DONE] = { "", "promotions" },
	[PCC_NO_BUDGET] = { "budget", "refused_budget" },
	[PCC_NO_MEMORY] = { "memory", "refused_memory" },
	[PCC_GONE] = { "gone", "refused_gone" },
	[PCC_UNCHANGED] = { "already_huge", "refused_already_huge" },
	[PCC_UNSUITABLE] = { "unsuitable", "refused_unsuitable" },
	[PCC_FORBIDDEN] = { "forbidden", "refused_forbidden" },
	[PCC_WRONG_NODE] = { "node", "refused_node" },
	[PCC_BUSY] = { "busy", "refused_busy" },
	[PCC_SPARSE] = { "sparse", "refused_sparse" },
};

/* The word for @result in the event log. */
const char *pcc_reason(enum pcc_result result)
{
	return outcomes[result].reason;
}

/* The nodes that both the memory policy and the cpuset allow. */
nodemask_t pcc_allowed_nodes(const struct pcc_process *p, struct vm_area_struct *vma)
{
	struct mempolicy *policy = vma_policy(vma);
	nodemask_t allowed = p->nodes;

	if (!policy)
		nodes_and(allowed, allowed, p->bound);
	else if (policy->mode == MPOL_BIND)
		nodes_and(allowed, allowed, policy->nodes);
	return allowed;
}

/*
 * Linux puts the huge page on the NUMA node that holds most of the region, and
 * checks neither the memory policy nor the cpuset. This checks both.
 */
static bool node_is_allowed(const struct pcc_process *p, struct vm_area_struct *vma,
			    pmd_t *pmd, unsigned long addr)
{
	nodemask_t allowed = pcc_allowed_nodes(p, vma);
	u16 pages[MAX_NUMNODES] = {}, most = 0;
	spinlock_t *ptl;
	pte_t *pte;
	int i;

	if (nodes_subset(node_states[N_MEMORY], allowed))
		return true;

	pte = pte_offset_map_lock(p->mm, pmd, addr, &ptl);
	if (!pte)
		return false;
	for (i = 0; i < PTRS_PER_PTE; i++) {
		pte_t entry = ptep_get(pte + i);
		int node;

		if (!pte_present(entry) || pte_special(entry))
			continue;
		node = page_to_nid(pte_page(entry));
		pages[node]++;
		most = max(most, pages[node]);
	}
	pte_unmap_unlock(pte, ptl);

	for_each_node_state(i, N_MEMORY)
		if (pages[i] == most && !node_isset(i, allowed))
			return false;
	return true;
}

/*
 * Chooses among the nodes that hold most of a region. Linux takes the first,
 * which would gather all interleaved memory on node 0.
 */
int pcc_break_tie(int first, const nodemask_t *tied)
{
	static int last = NUMA_NO_NODE;
	int node;

	if (nodes_weight(*tied) < 2)
		return first;
	node = next_node_in(READ_ONCE(last), *tied);
	WRITE_ONCE(last, node);
	return node;
}

/* Whether a fork still shares some of an anonymous region's 4KB pages. */
static bool shares_pages(struct vm_area_struct *vma, pmd_t *pmd, unsigned long addr)
{
	bool shared = false;
	spinlock_t *ptl;
	pte_t *pte;
	int i;

	pte = vma_is_anonymous(vma) ? pte_offset_map_lock(vma->vm_mm, pmd, addr, &ptl) : NULL;
	if (!pte)
		return false;
	for (i = 0; i < PTRS_PER_PTE && !shared; i++) {
		pte_t entry = ptep_get(pte + i);

		shared = pte_present(entry) && !pte_special(entry) && pcc_is_shared(pte_page(entry));
	}
	pte_unmap_unlock(pte, ptl);
	return shared;
}

/* Another process may have collapsed a region of a file, which then needs no more budget. */
static bool has_huge_folio(struct vm_area_struct *vma, unsigned long addr)
{
	struct folio *folio;
	bool huge;

	if (!vma->vm_file)
		return false;
	folio = filemap_get_folio(vma->vm_file->f_mapping, linear_page_index(vma, addr));
	if (IS_ERR(folio))
		return false;
	huge = folio_test_pmd_mappable(folio);
	folio_put(folio);
	return huge;
}

/*
 * Collapses the region at @addr, within the budget. Needs the mmap read lock,
 * which Linux drops and takes again. Unless @p is NULL, the huge page must be
 * on a node that @p may use.
 */
enum pcc_result pcc_collapse(struct mm_struct *mm, unsigned long addr,
			     const struct pcc_process *p)
{
	struct vm_area_struct *vma, *prev;
	enum pcc_result result;
	pmd_t *pmd, entry;
	bool already_counted;
	int err;

	result = pcc_promote_in_place(mm, addr);
	if (result == PCC_DONE || result == PCC_NO_BUDGET)
		return result;
	result = pcc_find_vma(mm, addr, &vma);
	if (result != PCC_DONE)
		return result;
	if (vma_thp_disabled(vma, vma->vm_flags) || (p && pcc_is_watched_file(vma)))
		return PCC_FORBIDDEN;
	pmd = mm_find_pmd(mm, addr);
	if (!pmd)
		return PCC_GONE;
	entry = pmdp_get_lockless(pmd);
	if (!pmd_present(entry))
		return PCC_GONE;
	if (pmd_trans_huge(entry))
		return PCC_UNCHANGED;
	if (p && !node_is_allowed(p, vma, pmd, addr))
		return PCC_WRONG_NODE;
	/* Reservations can give back all that they add, and a second copy of data is for good. */
	if (pcc_is_reserving() && shares_pages(vma, pmd, addr))
		return PCC_BUSY;

	already_counted = has_huge_folio(vma, addr);
	if (!already_counted && !pcc_reserve())
		return PCC_NO_BUDGET;
	err = madvise_collapse(vma, &prev, addr, addr + PMD_SIZE);
	if (!already_counted)
		pcc_unreserve();

	switch (err) {
	case 0:
		return PCC_DONE;
	case -ENOMEM:
		return PCC_NO_MEMORY;
	case -EINVAL:
		return pcc_has_exited(mm) ? PCC_GONE : PCC_UNSUITABLE;
	default:
		return PCC_BUSY;
	}
}

/**
 * pcc_promote - back a region with a 2MB page on the node that holds it
 * @c:	the region
 *
 * Return: PCC_DONE, or why the region was left as it was.
 */
enum pcc_result pcc_promote(const struct pcc_candidate *c)
{
	enum pcc_result result;

	pcc_begin_promotion(c->process->mm);
	mmap_read_lock(c->process->mm);
	if (pcc_has_dense_faults() && !pcc_allow_padding(c->process->mm, c->addr))
		result = PCC_SPARSE;
	else
		result = pcc_collapse(c->process->mm, c->addr, c->process);
	if (result == PCC_DONE)
		pcc_tell_host(c->process->mm, c->addr);
	mmap_read_unlock(c->process->mm);
	pcc_end_promotion();

	if (result == PCC_DONE)
		pcc_count_promotion(c->process->mm);
	pcc_count(&promotions_tried);
	pcc_count(&outcomes[result].counter);
	pcc_log(result == PCC_DONE ? PCC_EVENT_PROMOTE : PCC_EVENT_FAIL,
		c->process->pid, c->addr, c->score, outcomes[result].reason);
	return result;
}
EXPORT_SYMBOL_GPL(pcc_promote);

/**
 * pcc_promote_best - promote a round's small regions in the order of the list
 * @round:	the round
 * @limit:	the most promotions to make
 * @make_room:	optional; called when the budget or the memory has run out
 *
 * Stops once the budget is spent. An allocation failure ends the round too,
 * unless there is another node to try.
 *
 * Return: the number promoted.
 */
unsigned int pcc_promote_best(struct pcc_round *round, unsigned int limit,
			      pcc_make_room_t make_room)
{
	unsigned int done = 0, failed = 0;
	enum pcc_result result;
	struct pcc_candidate *c;

	pcc_for_each(c, &round->small) {
		if (done == limit)
			break;
		result = pcc_promote(c);
		if (pcc_no_room(result) && make_room && make_room(round, c))
			result = pcc_promote(c);
		c->sparse = result == PCC_SPARSE;
		if (result == PCC_DONE)
			done++;
		else if (result == PCC_NO_BUDGET)
			break;
		else if (result == PCC_NO_MEMORY && ++failed > 4 * (nr_online_nodes - 1))
			break;
	}
	return done;
}
EXPORT_SYMBOL_GPL(pcc_promote_best);

/*
 * Handles a program's own MADV_COLLAPSE. It is allowed only under a policy that
 * has huge faults, because any other policy must be alone in deciding which
 * regions are huge.
 */
int pcc_madvise_collapse(struct vm_area_struct *vma, struct vm_area_struct **prev,
			 unsigned long start, unsigned long end)
{
	struct mm_struct *mm = vma->vm_mm;
	int err = 0;

	if (!pcc_present())
		return madvise_collapse(vma, prev, start, end);
	*prev = NULL;
	if (!hugepage_global_always()) {
		pcc_count(&own_collapses_refused);
		return -EINVAL;
	}
	for (start = ALIGN(start, PMD_SIZE); start + PMD_SIZE <= end; start += PMD_SIZE) {
		enum pcc_result result = pcc_collapse(mm, start, NULL);

		if (result == PCC_NO_BUDGET)
			pcc_count(&own_collapses_refused);
		if (pcc_no_room(result))
			return -ENOMEM;
		if (result != PCC_DONE && result != PCC_UNCHANGED)
			err = result == PCC_BUSY ? -EAGAIN : -EINVAL;
	}
	return err;
}

static int __init pcc_collapse_init(void)
{
	int i, err = 0;

	for (i = 0; i < PCC_NR_RESULTS && !err; i++)
		err = pcc_add_counter(&outcomes[i].counter, outcomes[i].name);
	return err;
}
late_initcall(pcc_collapse_init);
