// SPDX-License-Identifier: GPL-2.0
/* Calls into the simulator. They take no guest time and leave no device state. */
#include <linux/panic_notifier.h>

#include <asm/msr.h>

#include "../core.h"

/* @request must lie in the direct map. Returns its result. */
long pcc_host_call(struct pcc_host_request *request)
{
	request->result = -ENODEV;
	/* The simulator reads and writes memory behind the core's back. */
	mb();
	wrmsrl(PCC_MSR_HOST, __pa(request));
	/* Likewise. */
	mb();
	return request->result;
}

/* For calls that need no answer. Safe in a panic. */
void pcc_host_signal(u32 op, u64 value)
{
	static struct pcc_host_request request;

	request.op = op;
	request.offset = value;
	pcc_host_call(&request);
}

static int report_panic(struct notifier_block *block, unsigned long event, void *text)
{
	pcc_host_signal(PCC_HOST_EXIT, PCC_EXIT_PANIC);
	return NOTIFY_DONE;
}

static int __init pcc_host_init(void)
{
	static struct notifier_block block = { .notifier_call = report_panic };

	if (pcc_present())
		atomic_notifier_chain_register(&panic_notifier_list, &block);
	return 0;
}
subsys_initcall(pcc_host_init);
