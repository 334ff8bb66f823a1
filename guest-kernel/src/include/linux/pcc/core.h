/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that mm/pcc/core defines. */
#ifndef _LINUX_PCC_CORE_H
#define _LINUX_PCC_CORE_H

#include <linux/mm_types.h>

struct dentry;
struct inode;
struct pt_regs;

/* budget.c. Each way of making a transparent huge page calls one of these. */
vm_fault_t pcc_huge_fault(struct vm_fault *vmf);
bool pcc_reserve_shared(unsigned long orders);
void pcc_unreserve(void);
bool pcc_allow_mthp(int order);
bool pcc_reserve_bytes(u64 bytes);
void pcc_unreserve_bytes(u64 bytes);

/* A huge page that moves keeps its share of the budget. */
void pcc_hold_bytes(u64 bytes);
void pcc_hold_share(struct folio *folio);
void pcc_release_share(struct folio *folio);

/* process.c */
void pcc_wait_for_promotion(struct mm_struct *mm);

/* round.c */
void pcc_charge_helper(void);

/* sim_hooks.c has the defaults of these, which mm/pcc/sim replaces. */
void pcc_new_task(struct task_struct *task);
void pcc_exit_task(long code);
void pcc_switch_activity(const struct task_struct *next);
bool pcc_faulted_in_update(const struct pt_regs *regs);
bool pcc_finish_masked_load(struct pt_regs *regs);
void pcc_new_mm(struct mm_struct *mm);
void pcc_note_exec(void);
void pcc_exit_mm(struct mm_struct *mm);
void pcc_count_mapped(struct mm_struct *mm, long pages, long huge_pages);
void pcc_count_file_page(struct folio *folio, struct vm_area_struct *vma);
void pcc_report_mappings(struct mm_struct *mm, unsigned long start, unsigned long end);
void pcc_redirect_output(struct dentry *dentry, struct inode *inode);
void pcc_forget_output(struct inode *inode);
void pcc_count_promotion(struct mm_struct *mm);
void pcc_count_demotion(struct mm_struct *mm);
void pcc_note_free_memory(void);
void pcc_note_missing_call(void);
void pcc_note_root_copy(const void *copy, const void *master);
pid_t pcc_workload_pid(const struct mm_struct *mm);
u64 pcc_footprint(void);

#endif /* _LINUX_PCC_CORE_H */
