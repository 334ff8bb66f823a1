/* SPDX-License-Identifier: GPL-2.0 */
/* What the hook patches call. Policies use mm/pcc/policy.h instead. */
#ifndef _LINUX_PCC_H
#define _LINUX_PCC_H

#include <linux/mm_types.h>

struct seq_file;

bool pcc_present(void);
void pcc_show_interrupts(struct seq_file *p, int prec);
vm_fault_t pcc_huge_fault(struct vm_fault *vmf);
struct folio *pcc_alloc_huge(gfp_t gfp, struct vm_area_struct *vma,
			     unsigned long addr);
void pcc_zero_huge(struct folio *folio, unsigned long addr);
int pcc_khugepaged_step(unsigned int *progress);

#endif /* _LINUX_PCC_H */
