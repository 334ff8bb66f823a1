/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells the simulator when each fault on a user address starts and ends. This is
 * included in arch/x86/mm/fault.c. The file time_faults in host.c turns it on.
 */
#include <linux/task_work.h>

#include "../pcc_abi.h"

DECLARE_STATIC_KEY_FALSE(pcc_timing_faults);

static __always_inline void pcc_begin_fault(void)
{
	if (static_branch_likely(&pcc_timing_faults))
		native_wrmsr(PCC_MSR_FAULT_BEGIN, current->pid, 0);
}

/* A promotion that the fault has queued delays the program too, so it runs before the end. */
static __always_inline void pcc_end_fault(struct pt_regs *regs)
{
	if (!static_branch_likely(&pcc_timing_faults))
		return;
	if (unlikely(task_work_pending(current)) && user_mode(regs)) {
		local_irq_enable();
		task_work_run();
	}
	native_wrmsr(PCC_MSR_FAULT_END, current->pid, 0);
}
