/* SPDX-License-Identifier: GPL-2.0 */
/* What ops/ shares within the driver. Its calls for policies are in policy.h. */
#ifndef _MM_PCC_OPS_H
#define _MM_PCC_OPS_H

#include <linux/pcc/alloc.h>
#include <linux/pcc/ops.h>

#include "core/core.h"

struct pcc_gigabyte;

/* collapse.c */
const char *pcc_reason(enum pcc_result result);
nodemask_t pcc_allowed_nodes(const struct pcc_process *p, struct vm_area_struct *vma);
enum pcc_result pcc_collapse(struct mm_struct *mm, unsigned long addr,
			     const struct pcc_process *p);

/* dense.c. Linux leaves the high half of an address space's flags unused. */
#define PCC_MMF_DENSE 32
bool pcc_will_be_dense(struct vm_fault *vmf);
unsigned int pcc_dense_threshold(const struct mm_struct *mm);
bool pcc_allow_padding(struct mm_struct *mm, unsigned long addr);

/* fault.c */
bool pcc_has_dense_faults(void);

/* evacuate.c */
void pcc_evacuate_soon(void);

/* exchange.c */
void pcc_exchange_slots(struct mm_struct *mm, unsigned long addr, struct pcc_gigabyte *gigabyte);

/* file.c */
bool pcc_is_promotable_file(struct vm_area_struct *vma);
bool pcc_is_watched_file(struct vm_area_struct *vma);

/* inplace.c */
enum pcc_result pcc_promote_in_place(struct mm_struct *mm, unsigned long addr);

/* later.c */
typedef void (*pcc_later_t)(unsigned long start, unsigned long end);
void pcc_promote_later(struct vm_area_struct *vma, unsigned long start, unsigned long end,
		       pcc_later_t promote);

/* overlay.c */
bool pcc_slot_is_ready(pmd_t pmd, unsigned long pfn);
enum pcc_result pcc_add_overlay(struct mm_struct *mm, unsigned long addr, pid_t pid);

/* region.c */
bool pcc_is_shared(struct page *page);
bool pcc_can_be_huge(struct vm_area_struct *vma);
bool pcc_holds_region(struct vm_area_struct *vma, unsigned long addr);
bool pcc_forbids_filling(struct vm_area_struct *vma);
enum pcc_result pcc_find_vma(struct mm_struct *mm, unsigned long addr,
			     struct vm_area_struct **vmap);
pmd_t *pcc_small_pmd(struct mm_struct *mm, unsigned long addr);
bool pcc_can_be_giant(struct vm_area_struct *vma, unsigned long addr);
enum pcc_result pcc_find_giant_vma(struct mm_struct *mm, unsigned long addr,
				   struct vm_area_struct **vmap);
void pcc_map_huge(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
		  pgtable_t table, struct folio *folio);
void pcc_fill_hole(struct vm_area_struct *vma, unsigned long addr, pmd_t *pmd,
		   struct folio *folio);

/* slots.c */
enum pcc_result pcc_fill_slot(struct mm_struct *mm, unsigned long addr,
			      struct pcc_gigabyte *gigabyte);

/* split.c */
bool pcc_move_out(unsigned long first);

/* zeropool.c */
void pcc_clear_uncached(struct page *first, unsigned int pages);

/* eager.c */
bool pcc_is_eager(void);

#endif /* _MM_PCC_OPS_H */
