// SPDX-License-Identifier: GPL-2.0
/*
 * The pulse: a timer on the PCC's clock, for a policy's own thread that must wake
 * far more often than a round would be worth. It takes the sampler's interrupt.
 */
#include <linux/wait.h>

#include "core.h"

static DECLARE_WAIT_QUEUE_HEAD(pulse_wait);
static atomic64_t pulses;
static DEFINE_PER_CPU(s64, last_seen);

/* Each core has its own clock. Only the fastest makes pulses. */
static void beat(void)
{
	s64 now = this_cpu_read(last_seen);

	if (atomic64_try_cmpxchg(&pulses, &now, now + 1)) {
		now++;
		wake_up(&pulse_wait);
	}
	this_cpu_write(last_seen, now);
}

int pcc_start_pulses(u32 period)
{
	return pcc_sampler_start(PCC_SAMPLE_CLOCK, period, 0, beat);
}

/* Sleeps until the next pulse. There are none while the policy is stopped. */
void pcc_wait_for_pulse(void)
{
	s64 before = atomic64_read(&pulses);

	wait_event_idle(pulse_wait, atomic64_read(&pulses) != before);
}
EXPORT_SYMBOL_GPL(pcc_wait_for_pulse);
