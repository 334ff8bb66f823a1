// SPDX-License-Identifier: GPL-2.0
/* The core of a server's load generator, whose work is left out of every count. */
#include <linux/mm.h>

#include <asm/msr.h>

#include "sim.h"

static int client = -1;

bool pcc_is_client_core(int cpu)
{
	return cpu == READ_ONCE(client);
}

/* Write the number of the last core, before the workloads start. */
static ssize_t client_core_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	unsigned int cpu;

	if (kstrtouint(buf, 10, &cpu) || !cpu || cpu != cpumask_last(cpu_online_mask) ||
	    !pcc_present())
		return -EINVAL;
	WRITE_ONCE(client, cpu);
	wrmsrl(PCC_MSR_CLIENT, cpu);
	return count;
}
PCC_FILE(client_core, WO);

/* That core's part of pgfault in /proc/vmstat. */
PCC_GAUGE(client_faults, client < 0 ? 0 : per_cpu(vm_event_states, client).event[PGFAULT]);
