/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that keep copies of page tables in step. mm/pcc/core defines them. */
#ifndef _LINUX_PCC_COPIES_H
#define _LINUX_PCC_COPIES_H

#include <linux/jump_label.h>

#include <asm/pgtable_types.h>

struct page;

enum pcc_level { PCC_PTE_LEVEL, PCC_PMD_LEVEL, PCC_PUD_LEVEL, PCC_ROOT_LEVEL };

/* copies.c */
DECLARE_STATIC_KEY_FALSE(pcc_copying_tables);
#define pcc_copies_tables() static_branch_unlikely(&pcc_copying_tables)
void pcc_free_copies(struct page *page);
void pcc_choose_root(pgd_t *pgd);
pgd_t *pcc_chosen_root(pgd_t *pgd);

/* The root that this core has loaded for the address space whose master is @pgd. */
static __always_inline pgd_t *pcc_loaded_root(pgd_t *pgd)
{
	return pcc_copies_tables() ? pcc_chosen_root(pgd) : pgd;
}

/* entries.c. Each takes the address of an entry in a master. */
void pcc_set_entry(void *entry, u64 value, enum pcc_level level);
u64 pcc_exchange_entry(void *entry, u64 value);
void pcc_protect_entry(void *entry);
int pcc_clear_young(void *entry);
void pcc_merge_bits(void *entry);

static __always_inline void pcc_gather_bits(void *entry)
{
	if (pcc_copies_tables())
		pcc_merge_bits(entry);
}

#endif /* _LINUX_PCC_COPIES_H */
