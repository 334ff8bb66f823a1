// SPDX-License-Identifier: GPL-2.0
/*
 * Each core keeps its newest pages in a batch before it puts them on the LRU
 * lists, and such a page cannot be collapsed. Only that core may empty the
 * batch. Linux would ask an ordinary worker there, which can wait milliseconds
 * for the workload's time slice to end. The core's stopper thread runs at once.
 */
#include <linux/stop_machine.h>

#include "ops.h"

static int drain_for_policy(void *data)
{
	void (*drain)(void) = data;

	pcc_activity(PCC_ACTIVITY_POLICY);
	drain();
	pcc_activity(PCC_ACTIVITY_NONE);
	return 0;
}

/* Runs @drain on @cpu if the promotion thread is asking, and returns whether it did. */
bool pcc_drain_now(int cpu, void (*drain)(void))
{
	if (!pcc_in_promotion_thread())
		return false;
	/* The thread is bound to one core, so it cannot move after this test. */
	if (cpu == raw_smp_processor_id())
		drain();
	else
		stop_one_cpu(cpu, drain_for_policy, drain);
	return true;
}
