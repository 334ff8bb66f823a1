// SPDX-License-Identifier: GPL-2.0
/*
 * The cap on live huge pages. It is checked against the kernel's own count of
 * anonymous and tmpfs huge pages, so every unmap and split refunds it.
 */
#include <linux/math64.h>
#include <linux/mm.h>

#include "core.h"

#define MILLION 1000000

/* The most bytes in huge pages. Default: no limit. */
static u64 budget_bytes = U64_MAX;
PCC_TUNABLE(budget_bytes, 0, U64_MAX);

/*
 * The same in millionths of the footprint at the moment that 'enabled' is set.
 * Default: a million, which is no limit. The lower of the two limits holds.
 */
static u64 budget_ppm = MILLION;
PCC_TUNABLE(budget_ppm, 0, MILLION);

/* Huge faults that fell back to 4KB pages for want of budget. */
PCC_COUNTER(faults_over_budget);

static DEFINE_SPINLOCK(budget_lock);
static u64 share_bytes = U64_MAX;
static u64 reserved_bytes;

static u64 limit(void)
{
	return min(READ_ONCE(budget_bytes), READ_ONCE(share_bytes));
}
PCC_GAUGE(limit_bytes, limit());

/* Exact: a huge page exceeds the threshold of the per-CPU counters. */
static u64 live(void)
{
	return (u64)(global_node_page_state(NR_ANON_THPS) +
		     global_node_page_state(NR_SHMEM_THPS)) << PAGE_SHIFT;
}
PCC_GAUGE(huge_bytes, live());

void pcc_fix_budget(void)
{
	u64 ppm = READ_ONCE(budget_ppm);

	WRITE_ONCE(share_bytes, ppm == MILLION ? U64_MAX :
		   mul_u64_u64_div_u64(pcc_footprint(), ppm, MILLION));
}

/* Sets one huge page's worth aside while it is being made. */
bool pcc_reserve(void)
{
	guard(spinlock)(&budget_lock);
	if (live() + reserved_bytes + PMD_SIZE > limit())
		return false;
	reserved_bytes += PMD_SIZE;
	return true;
}
EXPORT_SYMBOL_GPL(pcc_reserve);

void pcc_unreserve(void)
{
	guard(spinlock)(&budget_lock);
	reserved_bytes -= PMD_SIZE;
}
EXPORT_SYMBOL_GPL(pcc_unreserve);

/*
 * Every policy runs with huge pages allowed on tmpfs, so that Linux aligns
 * shared mappings alike for all. Only those with huge faults get one from it.
 */
bool pcc_reserve_shared(unsigned long orders)
{
	pcc_note_free_memory();
	if (!orders || (pcc_present() && !hugepage_global_always()))
		return false;
	if (pcc_reserve())
		return true;
	pcc_count(&faults_over_budget);
	return false;
}

vm_fault_t pcc_huge_fault(struct vm_fault *vmf)
{
	vm_fault_t ret;

	if (!pcc_reserve()) {
		pcc_count(&faults_over_budget);
		return VM_FAULT_FALLBACK;
	}
	ret = do_huge_pmd_anonymous_page(vmf);
	pcc_unreserve();
	return ret;
}
