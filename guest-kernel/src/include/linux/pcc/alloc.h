/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that mm/pcc/alloc defines. */
#ifndef _LINUX_PCC_ALLOC_H
#define _LINUX_PCC_ALLOC_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>

struct compact_control;
struct kmem_cache;
struct migration_target_control;

/* Illuminator: hybrid.c. */
DECLARE_STATIC_KEY_FALSE(pcc_illuminator);
#define pcc_has_hybrids() static_branch_unlikely(&pcc_illuminator)
int pcc_block_freed(struct page *block, int type);
bool pcc_compacts_from(struct compact_control *cc, struct page *page);
bool pcc_compacts_into(struct compact_control *cc, struct page *page);

/* Prudence: latent.c. */
enum pcc_latent_kind { PCC_LATENT_DENTRY, PCC_LATENT_INODE, PCC_LATENT_VMA, PCC_LATENT_KINDS };

DECLARE_STATIC_KEY_FALSE(pcc_prudence);
void pcc_add_latent(enum pcc_latent_kind kind, struct rcu_head *head, rcu_callback_t release);
bool pcc_reuse_latent(struct kmem_cache *cache);
void pcc_flush_latent(void);

#define pcc_free_later(kind, head, release) \
	(static_branch_unlikely(&pcc_prudence) ? pcc_add_latent(kind, head, release) : \
						 call_rcu(head, release))

/* Reservations: reserve.c. */
DECLARE_STATIC_KEY_FALSE(pcc_reserving);
#define pcc_is_reserving() static_branch_unlikely(&pcc_reserving)
bool pcc_take_back(struct page *frame);
bool pcc_block_is_reserved(struct page *page);

/* pressure.c */
bool pcc_may_drop_locked_zeros(const struct vm_area_struct *vma);

/* targets.c */
int pcc_migrate_for_range(struct compact_control *cc, struct migration_target_control *stock);

/* work.c */
void pcc_count_compacted(unsigned int pages);

#endif /* _LINUX_PCC_ALLOC_H */
