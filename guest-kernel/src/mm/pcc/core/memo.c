// SPDX-License-Identifier: GPL-2.0
/* Memos, in which a policy remembers something about a region from round to round. */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "core.h"

static DEFINE_XARRAY(memos);

/**
 * pcc_memo - find or create a region's memo
 * @round:	the current round
 * @region:	the region
 *
 * Return: the memo, or NULL if there was no memory for it.
 */
struct pcc_memo *pcc_memo(const struct pcc_round *round,
			  const struct pcc_candidate *region)
{
	/* Unlike a process ID or a page-table root, ctx_id is never reused. */
	unsigned long key = region->process->mm->context.ctx_id << (47 - PMD_SHIFT) |
			    region->addr >> PMD_SHIFT;
	gfp_t gfp = GFP_KERNEL | __GFP_NOWARN | __GFP_NORETRY;
	struct pcc_memo *memo = xa_load(&memos, key);

	if (!memo) {
		memo = kzalloc(sizeof(*memo), gfp);
		if (!memo || xa_err(xa_store(&memos, key, memo, gfp))) {
			kfree(memo);
			return NULL;
		}
	}
	memo->round = round->number;
	return memo;
}
EXPORT_SYMBOL_GPL(pcc_memo);

/* Frees every memo that pcc_memo() has not returned in @round or later. */
void pcc_forget_before(u64 round)
{
	struct pcc_memo *memo;
	unsigned long key;

	xa_for_each(&memos, key, memo)
		if (memo->round < round)
			kfree(xa_erase(&memos, key));
}
EXPORT_SYMBOL_GPL(pcc_forget_before);
