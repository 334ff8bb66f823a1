// SPDX-License-Identifier: GPL-2.0
/*
 * Every call that leads into sim/, with what it would do on real hardware.
 * These definitions are weak, so the linker replaces each with the one in sim/.
 */
#include <linux/hugetlb.h>

#include "core.h"

/* The patches to Linux call these. */
void __weak pcc_new_task(struct task_struct *task) { }
void __weak pcc_exit_task(long code) { }
void __weak pcc_switch_activity(const struct task_struct *next) { }
void __weak pcc_new_mm(struct mm_struct *mm) { }
void __weak pcc_note_exec(void) { }
void __weak pcc_exit_mm(struct mm_struct *mm) { }
void __weak pcc_count_mapped(struct mm_struct *mm, long pages, long huge_pages) { }
void __weak pcc_count_hugetlb(struct mm_struct *mm, long pages) { }
void __weak pcc_count_file_page(struct folio *folio, struct vm_area_struct *vma) { }
void __weak pcc_report_mappings(struct mm_struct *mm, unsigned long start, unsigned long end) { }
void __weak pcc_redirect_output(struct dentry *dentry, struct inode *inode) { }
void __weak pcc_forget_output(struct inode *inode) { }

bool __weak pcc_faulted_in_update(const struct pt_regs *regs)
{
	return false;
}

bool __weak pcc_finish_masked_load(struct pt_regs *regs)
{
	return false;
}

/* The driver and the policies call the rest. */
void __weak pcc_count_promotion(struct mm_struct *mm) { }
void __weak pcc_count_demotion(struct mm_struct *mm) { }
void __weak pcc_note_free_memory(void) { }
void __weak pcc_note_missing_call(void) { }
void __weak pcc_tell_host(struct mm_struct *mm, unsigned long addr) { }
void __weak pcc_ask_exchange(struct pcc_vm_request *request) { }
void __weak pcc_note_root_copy(const void *copy, const void *master) { }
void __weak pcc_activity(unsigned int activity) { }
EXPORT_SYMBOL_GPL(pcc_activity);

bool __weak pcc_is_client_core(int cpu)
{
	return false;
}

pid_t __weak pcc_workload_pid(const struct mm_struct *mm)
{
	return -1;
}

u64 __weak pcc_footprint(void)
{
	return PFN_PHYS(global_node_page_state(NR_ANON_MAPPED) +
			global_node_page_state(NR_FILE_MAPPED));
}

u64 __weak pcc_ask_socket(int cpu)
{
	return cpu_to_node(cpu);
}

bool __weak pcc_host_has_near(int cpu, unsigned long pfn)
{
	return true;
}

u64 __weak pcc_transfer_time(int from, int to)
{
	return 0;
}
