// SPDX-License-Identifier: GPL-2.0
/* Lists the system calls that a workload made, and that this kernel was built without. */
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#include <asm/syscall.h>
#include <asm/unistd.h>

#include "sim.h"

static DECLARE_BITMAP(missing, NR_syscalls);

void pcc_note_missing_call(void)
{
	unsigned int number = syscall_get_nr(current, current_pt_regs());

	if (current->pcc_workload && number < NR_syscalls)
		set_bit(number, missing);
}

static ssize_t missing_calls_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	unsigned int number;
	int len = 0;

	for_each_set_bit(number, missing, NR_syscalls)
		len += sysfs_emit_at(buf, len, "%ps ", sys_call_table[number]);
	return len;
}
PCC_FILE(missing_calls, RO);
