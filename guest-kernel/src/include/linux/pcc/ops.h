/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that mm/pcc/ops defines. */
#ifndef _LINUX_PCC_OPS_H
#define _LINUX_PCC_OPS_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>
#include <linux/pgtable.h>

struct pt_regs;

/* collapse.c */
int pcc_madvise_collapse(struct vm_area_struct *vma, struct vm_area_struct **prev,
			 unsigned long start, unsigned long end);
int pcc_break_tie(int first, const nodemask_t *tied);

/* dense.c */
void pcc_forget_guesses(struct mm_struct *mm);

/* drain.c */
bool pcc_drain_now(int cpu, void (*drain)(void));

/* file.c */
bool pcc_reserve_file(unsigned int order);
void pcc_unreserve_file(unsigned int order);
bool pcc_khugepaged_skips(struct vm_area_struct *vma);

/* khugepaged-step.h */
int pcc_khugepaged_step(unsigned int *progress);

/* zeropool.c */
struct folio *pcc_alloc_huge(gfp_t gfp, struct vm_area_struct *vma,
			     unsigned long addr);
void pcc_zero_huge(struct folio *folio, unsigned long addr);

/* Huge pages wherever they fit: eager.c. */
void pcc_eager_fault(struct vm_area_struct *vma, unsigned long addr);
vm_flags_t pcc_readahead_flags(const struct vm_fault *vmf);
void pcc_eager_syscall(const struct pt_regs *regs, int nr);
unsigned long pcc_heap_end(struct mm_struct *mm, unsigned long brk);
void pcc_clear_heap(struct mm_struct *mm, unsigned long brk);

/* What a fault maps: fault.c. */
DECLARE_STATIC_KEY_FALSE(pcc_choosing);
#define pcc_chooses_faults() static_branch_unlikely(&pcc_choosing)
vm_fault_t pcc_first_fault(struct vm_fault *vmf);
struct folio *pcc_reserved_folio(struct vm_fault *vmf);

/* 1GB pages: overlay.c. */
enum pcc_giant_cause {
	PCC_FOR_FORK,
	PCC_FOR_UNMAP,
	PCC_FOR_PROTECT,
	PCC_FOR_REMAP,
	PCC_FOR_SPLIT,
	PCC_FOR_ADVICE,
	PCC_FOR_MIGRATION,
	PCC_NR_GIANT_CAUSES
};

/* This bit tells our 1GB entries from hugetlb's. Only soft-dirty tracking would use it. */
#define PCC_PAGE_GIANT _PAGE_SOFTW3

/* In an entry that is not present, such as hugetlb's during a migration, the bit means nothing. */
static inline bool pcc_is_giant(pud_t pud)
{
	return unlikely(!(~pud_val(pud) & (PCC_PAGE_GIANT | _PAGE_PRESENT)));
}

pud_t *pcc_find_pud(struct mm_struct *mm, unsigned long addr);
void pcc_remove_overlay(struct mm_struct *mm, pud_t *pud, enum pcc_giant_cause cause);
pud_t *pcc_kept_entry(struct mm_struct *mm, pud_t *pud, pud_t *copy);

static inline void pcc_split_giant(struct mm_struct *mm, pud_t *pud, enum pcc_giant_cause cause)
{
	if (pcc_is_giant(READ_ONCE(*pud)))
		pcc_remove_overlay(mm, pud, cause);
}

static inline void pcc_split_giant_at(struct mm_struct *mm, unsigned long addr,
				      enum pcc_giant_cause cause)
{
	pud_t *pud = pcc_find_pud(mm, addr);

	if (pud)
		pcc_split_giant(mm, pud, cause);
}

/* For code that only reads: @pud, or else @copy, filled with the entry that a 1GB page hides. */
static inline pud_t *pcc_below(struct mm_struct *mm, pud_t *pud, pud_t *copy)
{
	return pcc_is_giant(READ_ONCE(*pud)) ? pcc_kept_entry(mm, pud, copy) : pud;
}

/* Making 1GB pages: giant_fault.c and giant.c. */
DECLARE_STATIC_KEY_FALSE(pcc_giant_faulting);
#define pcc_has_giant_faults() static_branch_unlikely(&pcc_giant_faulting)
vm_fault_t pcc_giant_fault(struct vm_fault *vmf);
struct folio *pcc_collapse_target(void);

#endif /* _LINUX_PCC_OPS_H */
