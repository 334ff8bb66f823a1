// SPDX-License-Identifier: GPL-2.0
/*
 * The budget, which is the most memory that may be in huge pages at once. It is
 * checked against Linux's own count of anonymous, tmpfs and file huge pages, so a
 * page that is freed or split returns to the budget by itself. A 1GB page counts
 * as the 512 huge pages that lie under it.
 */
#include <linux/math64.h>
#include <linux/mm.h>

#include "core.h"

#define MILLION 1000000

/* The budget in bytes. The default is no limit. */
static u64 budget_bytes = U64_MAX;
PCC_TUNABLE(budget_bytes, 0, U64_MAX);

/*
 * The budget in millionths of the workloads' footprint, as it is when 'enabled'
 * is set. The default is a million, which means no limit. The lower of the two
 * budgets applies.
 */
static u64 budget_ppm = MILLION;
PCC_TUNABLE(budget_ppm, 0, MILLION);

/* Faults that mapped a 4KB page instead of a huge one because the budget was spent. */
PCC_COUNTER(faults_over_budget);

static DEFINE_SPINLOCK(budget_lock);
static u64 budget_from_ppm = U64_MAX;
static u64 promised_bytes;
/* The order of the multi-size pages that faults have asked for, or 0. */
static int mthp_order;
static bool huge_tmpfs = true;

static u64 limit(void)
{
	return min(READ_ONCE(budget_bytes), READ_ONCE(budget_from_ppm));
}
PCC_GAUGE(limit_bytes, limit());
PCC_GAUGE(huge_bytes, pcc_huge_bytes());

static u64 mthp_bytes_in_use(void)
{
	int order = READ_ONCE(mthp_order), cpu;
	long folios = 0;

	if (!order)
		return 0;
	for_each_possible_cpu(cpu)
		folios += per_cpu(mthp_stats, cpu).stats[order][MTHP_STAT_NR_ANON];
	return PFN_PHYS(max(folios, 0L) << order);
}
PCC_GAUGE(mthp_bytes, mthp_bytes_in_use());

/* Converts budget_ppm to bytes. The result stays fixed as the footprint changes. */
void pcc_fix_budget(void)
{
	u64 ppm = READ_ONCE(budget_ppm);

	WRITE_ONCE(budget_from_ppm, ppm == MILLION ? U64_MAX :
		   mul_u64_u64_div_u64(pcc_footprint(), ppm, MILLION));
}

/* Whether the budget would let all that @mm has mapped be huge. */
bool pcc_budget_covers(const struct mm_struct *mm)
{
	return limit() >= PFN_PHYS(READ_ONCE(mm->total_vm));
}
EXPORT_SYMBOL_GPL(pcc_budget_covers);

static bool has_room(u64 bytes)
{
	return pcc_huge_bytes() + mthp_bytes_in_use() + READ_ONCE(promised_bytes) + bytes <=
	       limit();
}

/* Whether one more huge page would fit. */
bool pcc_budget_has_room(void)
{
	return has_room(PMD_SIZE);
}
EXPORT_SYMBOL_GPL(pcc_budget_has_room);

bool pcc_reserve_bytes(u64 bytes)
{
	guard(spinlock)(&budget_lock);
	if (bytes && !has_room(bytes))
		return false;
	promised_bytes += bytes;
	return true;
}

/* Reserves the share of a page that Linux is about to leave out of its count for a while. */
void pcc_hold_bytes(u64 bytes)
{
	guard(spinlock)(&budget_lock);
	promised_bytes += bytes;
}

void pcc_unreserve_bytes(u64 bytes)
{
	guard(spinlock)(&budget_lock);
	promised_bytes -= bytes;
}

/* Called for each 2MB entry that is taken away from the locked @folio. */
void pcc_hold_share(struct folio *folio)
{
	/* Linux counts a page of tmpfs or of a file whether or not it is mapped. */
	if (!folio_test_anon(folio) || *pcc_spare_word(folio))
		return;
	*pcc_spare_word(folio) = PMD_SIZE;
	pcc_hold_bytes(PMD_SIZE);
}

/* Called once the locked @folio, or its copy, has all of its entries back. */
void pcc_release_share(struct folio *folio)
{
	if (folio_order(folio) != HPAGE_PMD_ORDER || !folio_test_anon(folio) ||
	    folio_test_hugetlb(folio))
		return;
	pcc_unreserve_bytes(*pcc_spare_word(folio));
	*pcc_spare_word(folio) = 0;
}

/*
 * Sets 2MB of the budget aside while a huge page is being made, or returns
 * false. Call pcc_unreserve() when the attempt ends, since Linux then counts
 * any new page.
 */
bool pcc_reserve(void)
{
	return pcc_reserve_bytes(PMD_SIZE);
}
EXPORT_SYMBOL_GPL(pcc_reserve);

void pcc_unreserve(void)
{
	pcc_unreserve_bytes(PMD_SIZE);
}
EXPORT_SYMBOL_GPL(pcc_unreserve);

/*
 * Decides whether a fault should allocate a multi-size page, of the one size that
 * is turned on. The fault reserves its bytes only when it comes to map the page.
 */
bool pcc_allow_mthp(int order)
{
	WRITE_ONCE(mthp_order, order);
	if (has_room(PAGE_SIZE << order))
		return true;
	pcc_count(&faults_over_budget);
	return false;
}

void pcc_allow_huge_tmpfs(bool allowed)
{
	WRITE_ONCE(huge_tmpfs, allowed);
}

/*
 * Decides whether a tmpfs allocation may be huge. Every policy runs with huge
 * pages allowed on tmpfs, so that Linux aligns shared mappings in the same way
 * for all of them. A policy that has no huge faults must therefore be refused
 * here.
 */
bool pcc_reserve_shared(unsigned long orders)
{
	pcc_note_free_memory();
	if (!orders || !READ_ONCE(huge_tmpfs) || (pcc_present() && !hugepage_global_always()))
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
