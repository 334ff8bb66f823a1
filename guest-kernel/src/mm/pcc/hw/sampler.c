// SPDX-License-Identifier: GPL-2.0
/*
 * Drives each core's sampler, which stands for Intel's PEBS or AMD's IBS. The
 * hardware writes records to a ring in memory, and interrupts once enough are
 * waiting. It can also serve as a plain timer on the PCC's clock.
 */
#include <linux/gfp.h>
#include <linux/smp.h>

#include <asm/apic.h>
#include <asm/idtentry.h>
#include <asm/msr.h>

#include "hw.h"

struct ring {
	struct pcc_samples *memory;
	unsigned int slots;
	u64 read;
};

static DEFINE_PER_CPU(struct ring, rings);
static pcc_handler_t handler;

DEFINE_IDTENTRY_SYSVEC(sysvec_pcc_sampler)
{
	pcc_handler_t handle = READ_ONCE(handler);

	apic_eoi();
	if (handle)
		handle();
}

/* Calls @visit for each of this core's unread records. Interrupts must be off. */
void pcc_read_samples(void (*visit)(const struct pcc_sample *sample))
{
	struct ring *ring = this_cpu_ptr(&rings);
	u64 written;

	if (!ring->memory)
		return;
	/* The hardware writes a record before it counts it. */
	written = smp_load_acquire(&ring->memory->written);
	if (written - ring->read <= ring->slots)
		for (; ring->read < written; ring->read++)
			visit(&ring->memory->records[ring->read % ring->slots]);
	wrmsrl(PCC_MSR_SAMPLES_READ, ring->read);
}

/* Gives @cpu an empty ring of so many @slots, unless it has one of that size. */
static int give_ring(int cpu, unsigned int slots)
{
	struct ring *ring = per_cpu_ptr(&rings, cpu);

	if (!ring->memory) {
		unsigned int order = get_order(offsetof(struct pcc_samples, records[slots]));
		struct page *page = alloc_pages_node(cpu_to_node(cpu), GFP_KERNEL, order);

		if (!page)
			return -ENOMEM;
		ring->memory = page_address(page);
		ring->memory->written = 0;
		ring->slots = slots;
		wrmsrl_on_cpu(cpu, PCC_MSR_SAMPLES, __pa(ring->memory));
	}
	return ring->slots == slots ? 0 : -EBUSY;
}

static void write_sampler(void *value)
{
	wrmsrl(PCC_MSR_SAMPLER, *(u64 *)value);
}

/*
 * Starts every core's sampler. It calls @handle, in the interrupt, once so many
 * @records are waiting. Their number cannot change after the first call.
 */
int pcc_sampler_start(unsigned int kind, u32 period, u16 records, pcc_handler_t handle)
{
	u64 value = PCC_SAMPLER_VECTOR | kind << PCC_SAMPLER_KIND_SHIFT |
		    (u64)records << PCC_SAMPLER_RECORDS_SHIFT |
		    (u64)period << PCC_SAMPLER_PERIOD_SHIFT;
	int cpu, err;

	for_each_online_cpu(cpu) {
		err = records ? give_ring(cpu, records + PCC_SPARE_SAMPLES) : 0;
		if (err)
			return err;
	}
	WRITE_ONCE(handler, handle);
	on_each_cpu(write_sampler, &value, true);
	return 0;
}

void pcc_sampler_stop(void)
{
	u64 value = 0;

	if (READ_ONCE(handler))
		on_each_cpu(write_sampler, &value, true);
}
