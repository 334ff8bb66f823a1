// SPDX-License-Identifier: GPL-2.0
/*
 * Takes the clock rates from the boot option pccsim.clocks=TSC_KHZ,APIC_KHZ.
 * The simulator knows them, and Linux would spend most of a simulated boot on
 * measuring them.
 */
#include <linux/init.h>
#include <linux/kernel.h>

#include <asm/apic.h>
#include <asm/x86_init.h>

static unsigned long stated_tsc_khz __ro_after_init;

static unsigned long stated_khz(void)
{
	return stated_tsc_khz;
}

static int __init parse_clocks(char *text)
{
	int values[3];

	if (!text)
		return -EINVAL;
	get_options(text, ARRAY_SIZE(values), values);
	if (values[0] != 2 || values[1] <= 0 || values[2] <= 0)
		return -EINVAL;
	stated_tsc_khz = values[1];
	x86_platform.calibrate_cpu = stated_khz;
	x86_platform.calibrate_tsc = stated_khz;
	setup_force_cpu_cap(X86_FEATURE_TSC_KNOWN_FREQ);
	lapic_timer_period = values[2] * 1000UL / HZ;
	return 0;
}
early_param("pccsim.clocks", parse_clocks);
