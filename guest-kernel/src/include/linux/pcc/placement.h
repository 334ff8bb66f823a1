/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that place page tables. mm/pcc/ops/mitosis.c defines them. */
#ifndef _LINUX_PCC_PLACEMENT_H
#define _LINUX_PCC_PLACEMENT_H

#include <linux/jump_label.h>
#include <linux/types.h>

struct mm_struct;
struct page;

DECLARE_STATIC_KEY_FALSE(pcc_interleaving_tables);
#define pcc_interleaves_tables() static_branch_unlikely(&pcc_interleaving_tables)
struct page *pcc_alloc_interleaved(gfp_t gfp, unsigned int order);
void pcc_new_root(struct mm_struct *mm);
void pcc_note_running(void);

#endif /* _LINUX_PCC_PLACEMENT_H */
