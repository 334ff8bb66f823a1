// SPDX-License-Identifier: GPL-2.0
/*
 * Drives the PCC hardware. Each core has its own registers, which are MSRs, and
 * an area of memory to which its PCC writes a dump before it interrupts. The
 * PCC does not overwrite that dump until the driver acknowledges it. pcc_abi.h
 * defines the registers and the area.
 */
#define pr_fmt(fmt) "pcc: " fmt

#include <linux/seq_file.h>
#include <linux/smp.h>

#include <asm/apic.h>
#include <asm/idtentry.h>
#include <asm/msr.h>

#include "hw.h"

struct pcc_cpu {
	struct pcc_area *area;
	u64 acknowledged;	/* the sequence number of the last dump read */
	unsigned int interrupts;
	bool waiting;	/* an interrupt announced a dump that is still unread */
};

static DEFINE_PER_CPU(struct pcc_cpu, pcc_cpus);
static bool present __ro_after_init;
DECLARE_WAIT_QUEUE_HEAD(pcc_dump_wait);

bool pcc_present(void)
{
	return present;
}

struct pcc_area *pcc_area(int cpu)
{
	return per_cpu(pcc_cpus, cpu).area;
}

bool pcc_dump_waiting(int cpu)
{
	/* Pairs with the release in the interrupt handler. */
	return smp_load_acquire(&per_cpu(pcc_cpus, cpu).waiting);
}

u64 pcc_expected_sequence(int cpu)
{
	return per_cpu(pcc_cpus, cpu).acknowledged + 1;
}

DEFINE_IDTENTRY_SYSVEC(sysvec_pcc)
{
	struct pcc_cpu *c = this_cpu_ptr(&pcc_cpus);

	apic_eoi();
	c->interrupts++;
	/* A core that sees the flag must also see the dump. */
	smp_store_release(&c->waiting, true);
	wake_up(&pcc_dump_wait);
}

void pcc_show_interrupts(struct seq_file *p, int prec)
{
	int cpu;

	seq_printf(p, "%*s: ", prec, "PCC");
	for_each_online_cpu(cpu)
		seq_printf(p, "%10u ", per_cpu(pcc_cpus, cpu).interrupts);
	seq_puts(p, "  Promotion candidate dumps\n");
}

static void write_control(void *control)
{
	wrmsrl(PCC_MSR_CONTROL, *(u64 *)control);
}

static void acknowledge(void *period)
{
	struct pcc_cpu *c = this_cpu_ptr(&pcc_cpus);

	wrmsrl(PCC_MSR_PERIOD, *(unsigned int *)period);
	if (c->waiting) {
		WRITE_ONCE(c->waiting, false);
		wrmsrl(PCC_MSR_ACK, ++c->acknowledged);
	}
}

static void request_dump(void *unused)
{
	if (!this_cpu_read(pcc_cpus.waiting))
		wrmsrl(PCC_MSR_DUMP, 1);
}

/* Frees every area for its next dump, which is due in @period ticks. */
void pcc_device_acknowledge(unsigned int period)
{
	on_each_cpu(acknowledge, &period, true);
}

void pcc_device_request_dumps(void)
{
	on_each_cpu(request_dump, NULL, true);
}

/* Starts periodic dumps. @control holds any further PCC_CONTROL_* bits. */
void pcc_device_start(u64 control, unsigned int period)
{
	control |= PCC_VECTOR | PCC_CONTROL_CLOCK;
	pcc_device_acknowledge(period);
	on_each_cpu(write_control, &control, true);
}

void pcc_device_stop(void)
{
	u64 control = PCC_VECTOR;

	on_each_cpu(write_control, &control, true);
}

static void free_areas(void)
{
	int cpu;

	for_each_online_cpu(cpu) {
		if (!pcc_area(cpu))
			continue;
		wrmsrl_safe_on_cpu(cpu, PCC_MSR_AREA, 0);
		free_pages((unsigned long)pcc_area(cpu),
			   get_order(sizeof(struct pcc_area)));
		per_cpu(pcc_cpus, cpu).area = NULL;
	}
}

/* Gives @cpu's PCC its area. If there is a PCC, it answers by signing the area. */
static int __init probe(int cpu)
{
	struct pcc_area *area;
	struct page *page;

	page = alloc_pages_node(cpu_to_node(cpu), GFP_KERNEL,
				get_order(sizeof(*area)));
	if (!page)
		return -ENOMEM;
	area = page_address(page);
	memset(area, 0, offsetof(struct pcc_area, dump));
	per_cpu(pcc_cpus, cpu).area = area;

	/* Some machines fault on an unknown MSR, and others ignore it. */
	if (wrmsrl_safe_on_cpu(cpu, PCC_MSR_AREA, __pa(area)) ||
	    READ_ONCE(area->signature) != PCC_SIGNATURE)
		return -ENODEV;
	return area->version == PCC_ABI_VERSION ? 0 : -EPROTO;
}

static int __init pcc_device_init(void)
{
	int cpu, err;

	for_each_online_cpu(cpu) {
		err = probe(cpu);
		if (!err)
			continue;
		if (err == -ENODEV)
			pr_info("no PCC on this machine; the driver stays idle\n");
		else
			pr_err("cannot use the PCC (%pe); the driver stays idle\n",
			       ERR_PTR(err));
		free_areas();
		return 0;
	}
	present = true;
	pr_info("found a PCC on each of %u cores\n", num_online_cpus());
	return 0;
}
arch_initcall(pcc_device_init);
