/* SPDX-License-Identifier: GPL-2.0 */
/* The functions that our patches to Linux call. Policies use mm/pcc/policy.h instead. */
#ifndef _LINUX_PCC_H
#define _LINUX_PCC_H

#include <linux/mm_types.h>

struct dentry;
struct inode;
struct pt_regs;
struct seq_file;

/* The PCC itself: mm/pcc/hw. */
bool pcc_present(void);
void pcc_show_interrupts(struct seq_file *p, int prec);

/* Each way of making a transparent huge page calls one of these, to obey the budget. */
vm_fault_t pcc_huge_fault(struct vm_fault *vmf);
struct folio *pcc_alloc_huge(gfp_t gfp, struct vm_area_struct *vma,
			     unsigned long addr);
void pcc_zero_huge(struct folio *folio, unsigned long addr);
int pcc_khugepaged_step(unsigned int *progress);
bool pcc_reserve_shared(unsigned long orders);
void pcc_unreserve(void);
int pcc_madvise_collapse(struct vm_area_struct *vma, struct vm_area_struct **prev,
			 unsigned long start, unsigned long end);

/* Promotion with several cores and nodes: mm/pcc/core/round.c and mm/pcc/ops. */
void pcc_charge_helper(void);
bool pcc_drain_now(int cpu, void (*drain)(void));
int pcc_break_tie(int first, const nodemask_t *tied);

/* The ideal policy: mm/pcc/ops/eager.c. */
void pcc_eager_fault(struct vm_area_struct *vma, unsigned long addr);
void pcc_eager_syscall(const struct pt_regs *regs, int nr);
unsigned long pcc_heap_end(struct mm_struct *mm, unsigned long brk);
void pcc_clear_heap(struct mm_struct *mm, unsigned long brk);

/* Hooks into mm/pcc/sim. Their defaults are in mm/pcc/core/sim_hooks.c. */
void pcc_new_task(struct task_struct *task);
void pcc_exit_task(long code);
void pcc_switch_activity(const struct task_struct *next);
void pcc_new_mm(struct mm_struct *mm);
void pcc_exit_mm(struct mm_struct *mm);
void pcc_count_mapped(struct mm_struct *mm, long pages, long huge_pages);
void pcc_report_mappings(struct mm_struct *mm, unsigned long start, unsigned long end);
void pcc_redirect_output(struct dentry *dentry, struct inode *inode);
void pcc_count_promotion(struct mm_struct *mm);
void pcc_count_demotion(struct mm_struct *mm);
void pcc_note_free_memory(void);
pid_t pcc_workload_pid(const struct mm_struct *mm);
u64 pcc_footprint(void);

#endif /* _LINUX_PCC_H */
