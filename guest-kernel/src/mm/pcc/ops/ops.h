/* SPDX-License-Identifier: GPL-2.0 */
/* What ops/ shares within the driver. Its calls for policies are in policy.h. */
#ifndef _MM_PCC_OPS_H
#define _MM_PCC_OPS_H

#include "core/core.h"

/* collapse.c */
enum pcc_result pcc_collapse(struct mm_struct *mm, unsigned long addr,
			     const struct pcc_process *p);

/* evacuate.c */
void pcc_evacuate_soon(void);

/* inplace.c */
enum pcc_result pcc_promote_in_place(struct mm_struct *mm, unsigned long addr);

/* region.c */
bool pcc_can_be_huge(struct vm_area_struct *vma);
enum pcc_result pcc_find_vma(struct mm_struct *mm, unsigned long addr,
			     struct vm_area_struct **vmap);
pmd_t *pcc_small_pmd(struct mm_struct *mm, unsigned long addr);

/* split.c */
bool pcc_move_out(unsigned long first);

/* zeropool.c */
void pcc_clear_uncached(struct page *first, unsigned int pages);

/* eager.c */
bool pcc_is_eager(void);

#endif /* _MM_PCC_OPS_H */
