// SPDX-License-Identifier: GPL-2.0
/*
 * The hand-off, which moves a running guest from QEMU to gem5.
 *
 * QEMU interrupts every core. Each core saves its registers in memory and
 * waits, while QEMU saves that memory as a snapshot. gem5 boots the same kernel
 * on the same topology, so its descriptor tables, MSRs and interrupt
 * controllers are already right. That guest is then parked: its cores spin
 * until the snapshot replaces its memory. Each core then finds its saved
 * registers, and returns from the interrupt that QEMU sent.
 */
#include <linux/smp.h>

#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/tlbflush.h>

#include "sim.h"

/*
 * How long a stopped core waits for the others. One of them may never stop, if
 * it is spinning with interrupts off for a lock that a stopped core holds.
 */
#define MAX_SPINS 2000

#define COMPONENTS (XFEATURE_MASK_FPSSE | XFEATURE_MASK_YMM)

struct pcc_context {
	unsigned long sp, cr3, gs_base;		/* park.S knows these three */
	unsigned long fs_base, user_gs_base;
	unsigned long cr0, cr4;			/* checked, and not restored */
	u32 timer_entry, timer_divisor, timer_count;
	struct pcc_vector_state fpu;
};

/* Static, so that it lies at the same address in both guests. */
static struct pcc_context contexts[NR_CPUS];

static void save(struct pcc_context *c)
{
	c->cr3 = __read_cr3();
	rdmsrl(MSR_GS_BASE, c->gs_base);
	rdmsrl(MSR_FS_BASE, c->fs_base);
	rdmsrl(MSR_KERNEL_GS_BASE, c->user_gs_base);
	c->cr0 = read_cr0();
	c->cr4 = __read_cr4();
	c->timer_entry = apic_read(APIC_LVTT);
	c->timer_divisor = apic_read(APIC_TDCR);
	c->timer_count = apic_read(c->timer_entry & APIC_LVT_TIMER_PERIODIC ?
				   APIC_TMICT : APIC_TMCCT);
	if (boot_cpu_has(X86_FEATURE_XSAVE))
		asm volatile("xsave64 %0" : "+m" (c->fpu) : "a" (COMPONENTS), "d" (0));
	else
		asm volatile("fxsaveq %0" : "=m" (c->fpu));
}

static void restore(struct pcc_context *c)
{
	struct pcc_area *area = pcc_area(smp_processor_id());

	if (c->cr0 != read_cr0() || c->cr4 != __read_cr4())
		panic("hand-off: CR0 and CR4 were %lx and %lx, and are %lx and %lx here",
		      c->cr0, c->cr4, read_cr0(), __read_cr4());
	if (boot_cpu_has(X86_FEATURE_XSAVE))
		asm volatile("xrstor64 %0" : : "m" (c->fpu), "a" (COMPONENTS), "d" (0));
	else
		asm volatile("fxrstorq %0" : : "m" (c->fpu));
	wrmsrl(MSR_FS_BASE, c->fs_base);
	wrmsrl(MSR_KERNEL_GS_BASE, c->user_gs_base);
	apic_write(APIC_TDCR, c->timer_divisor);
	apic_write(APIC_LVTT, c->timer_entry);
	apic_write(APIC_TMICT, c->timer_count ?: 1);
	WRITE_ONCE(area->handoff, 0);

	/* The snapshot lacks pending interrupts. Sending a needless one does no harm. */
	apic->send_IPI(smp_processor_id(), RESCHEDULE_VECTOR);
	apic->send_IPI(smp_processor_id(), CALL_FUNCTION_SINGLE_VECTOR);
	apic->send_IPI(smp_processor_id(), IRQ_WORK_VECTOR);
	if (area->sequence == pcc_expected_sequence(smp_processor_id()) &&
	    !pcc_dump_waiting(smp_processor_id()))
		apic->send_IPI(smp_processor_id(), PCC_VECTOR);
}

static void wait_for_snapshot(void)
{
	u64 *flag = &pcc_area(smp_processor_id())->handoff;
	unsigned int spins = 0;
	u64 request;

	wrmsrl(PCC_MSR_PARK, rdtsc());
	/* Read after the write, so no request can count a core that has stopped waiting. */
	request = READ_ONCE(*flag);
	while (request && READ_ONCE(*flag) == request) {
		if (++spins == MAX_SPINS)
			wrmsrl(PCC_MSR_PARK, PCC_PARK_GIVE_UP);
		cpu_relax();
	}
}

/* Runs in the simulator's interrupt. */
void pcc_hand_off_if_asked(void)
{
	struct pcc_context *c = &contexts[smp_processor_id()];

	if (!READ_ONCE(pcc_area(smp_processor_id())->handoff))
		return;
	save(c);
	if (pcc_suspend(c, wait_for_snapshot))
		restore(c);
}

static void park(void *unused)
{
	BUILD_BUG_ON(offsetof(struct pcc_context, gs_base) != 16);
	write_cr3(__pa(swapper_pg_dir));
	/* The snapshot's processes will have this guest's PCIDs. */
	__flush_tlb_all();
	pcc_park(&contexts[smp_processor_id()], PCC_MSR_PARK, PCC_PARK_EMPTY);
}

/* Parks every core. This guest never runs again, since a snapshot will replace it. */
void pcc_park_guest(void)
{
	on_each_cpu(park, NULL, false);
}
