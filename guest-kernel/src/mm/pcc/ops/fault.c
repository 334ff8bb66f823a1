// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses what the first fault in a region of anonymous memory maps: a 4KB page,
 * a huge page, or a 4KB page in a new reservation. Later faults fill the
 * reservation, and may promote it.
 */
#include <linux/khugepaged.h>
#include <linux/mempolicy.h>
#include <linux/pgalloc.h>
#include <linux/rculist.h>

#include "../../internal.h"
#include "alloc/reserve.h"
#include "ops.h"

/* In pt_index, this marks a page table whose first real page is to start a reservation. */
#define WANTS_RESERVATION (~0x9ccUL)
/* After a promotion that failed, so many more frames must be used before the next try. */
#define RETRY_FRAMES 64

DEFINE_STATIC_KEY_FALSE(pcc_choosing);

static const char * const choices[] = {
	[PCC_FAULT_DEFAULT] = "linux",
	[PCC_FAULT_BASE] = "base",
	[PCC_FAULT_HUGE] = "huge",
	[PCC_FAULT_RESERVE] = "reserve",
	[PCC_FAULT_DENSE] = "dense",
};

static enum pcc_fault fault;
static LIST_HEAD(hooks);

/*
 * A fault promotes a reservation once so many of its frames are used. The
 * default is 0, which leaves promotion to the policy.
 */
static u64 reserve_threshold;
PCC_TUNABLE(reserve_threshold, 0, PTRS_PER_PTE);

/* With 1, the fault also waits until the policy has zeroed the other frames. The default is 0. */
static u64 reserve_async;
PCC_TUNABLE(reserve_async, 0, 1);

PCC_COUNTER(fault_promotions);
/* Regions that wanted a reservation, and found no free block. */
PCC_COUNTER(reservations_refused);

static ssize_t fault_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", choices[READ_ONCE(fault)]);
}

/* One of choices[]. The default, "linux", leaves it to transparent_hugepage/enabled. */
static ssize_t fault_store(struct kobject *kobj, struct kobj_attribute *attr,
			   const char *buf, size_t count)
{
	int choice = sysfs_match_string(choices, buf);
	int err = choice >= PCC_FAULT_RESERVE ? pcc_start_reserving() : min(choice, 0);

	if (err)
		return err;
	WRITE_ONCE(fault, choice);
	pcc_allow_huge_tmpfs(choice != PCC_FAULT_BASE);
	static_branch_enable(&pcc_choosing);
	return count;
}
PCC_FILE(fault, RW);

bool pcc_has_dense_faults(void)
{
	return READ_ONCE(fault) == PCC_FAULT_DENSE;
}

/* This waits until a policy with a hook is selected, so that the hook costs the others nothing. */
static int start_hooks(void)
{
	int err = pcc_start_reserving();

	if (!err)
		static_branch_enable(&pcc_choosing);
	return err;
}

int pcc_add_fault_hook(struct pcc_fault_hook *hook)
{
	/* Modules load one at a time, and are never unloaded. */
	list_add_rcu(&hook->node, &hooks);
	hook->policy->select = start_hooks;
	return 0;
}
EXPORT_SYMBOL_GPL(pcc_add_fault_hook);

static enum pcc_fault choose(struct vm_fault *vmf)
{
	enum pcc_fault choice = PCC_FAULT_DEFAULT;
	struct pcc_fault_hook *hook;

	list_for_each_entry_lockless(hook, &hooks, node)
		if (pcc_is_selected(hook->policy))
			choice = hook->choose(vmf);
	return choice ?: READ_ONCE(fault);
}

/* Returns VM_FAULT_FALLBACK if Linux is to go on with the fault. */
vm_fault_t pcc_first_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long region = vmf->address & PMD_MASK;
	enum pcc_fault choice;
	spinlock_t *ptl;
	pte_t *pte;

	/* The heap is expected to grow over the rest of its last region. */
	if (!vma_is_anonymous(vma) || vma_thp_disabled(vma, vma->vm_flags) ||
	    vma_is_temporary_stack(vma) || region < vma->vm_start ||
	    (region + PMD_SIZE > vma->vm_end && !vma_is_initial_heap(vma)))
		return VM_FAULT_FALLBACK;
	choice = choose(vmf);
	if (choice == PCC_FAULT_DENSE)
		choice = pcc_will_be_dense(vmf) ? PCC_FAULT_HUGE : PCC_FAULT_RESERVE;
	if (choice == PCC_FAULT_HUGE)
		return pcc_huge_fault(vmf);
	if (choice == PCC_FAULT_DEFAULT)
		return VM_FAULT_FALLBACK;

	/* Linux leaves it to the huge fault to tell khugepaged of an address space. */
	khugepaged_enter_vma(vma, vma->vm_flags);
	/* Linux tries no huge fault in a region that has a page table. */
	if (pte_alloc(vma->vm_mm, vmf->pmd))
		return VM_FAULT_OOM;
	pte = choice == PCC_FAULT_RESERVE && !pcc_forbids_filling(vma) ?
	      pte_offset_map_lock(vma->vm_mm, vmf->pmd, region, &ptl) : NULL;
	if (!pte)
		return VM_FAULT_FALLBACK;
	scoped_guard(spinlock_irqsave, &pcc_reservation_lock)
		if (!pcc_find_reservation(virt_to_ptdesc(pte), vma->vm_mm))
			virt_to_ptdesc(pte)->pt_index = WANTS_RESERVATION;
	pte_unmap_unlock(pte, ptl);
	return VM_FAULT_FALLBACK;
}

/* Takes a free block under the mapping's memory policy. It neither reclaims nor compacts. */
static struct page *allocate_block(struct vm_fault *vmf)
{
	gfp_t gfp = (GFP_HIGHUSER_MOVABLE | __GFP_NOWARN | __GFP_NOMEMALLOC) & ~__GFP_RECLAIM;
	struct mempolicy *policy;
	struct page *block;
	pgoff_t index;

	policy = get_vma_policy(vmf->vma, vmf->address & PMD_MASK, HPAGE_PMD_ORDER, &index);
	block = alloc_pages_mpol(gfp, HPAGE_PMD_ORDER, policy, index, numa_node_id());
	mpol_cond_put(policy);
	pcc_evacuate_soon();
	if (!block) {
		pcc_count(&reservations_refused);
		return NULL;
	}
	/* Compaction's scanner may hold a reference for a moment. */
	while (!page_ref_freeze(block, 1))
		cond_resched();
	return block;
}

static void promote(unsigned long start, unsigned long end)
{
	struct mm_struct *mm = current->mm;

	mmap_read_lock(mm);
	if (pcc_promote_in_place(mm, start) == PCC_DONE) {
		pcc_count_promotion(mm);
		pcc_count(&fault_promotions);
	}
	mmap_read_unlock(mm);
}

static bool is_due(struct pcc_reservation *res)
{
	u64 threshold = pcc_has_dense_faults() ? pcc_dense_threshold(res->mm) : reserve_threshold;

	if (!threshold || res->nr_used < max_t(u64, threshold, res->next_try) ||
	    (reserve_async && res->nr_used + res->nr_blank < HPAGE_PMD_NR))
		return false;
	res->next_try = min_t(unsigned int, res->nr_used + RETRY_FRAMES, HPAGE_PMD_NR);
	return true;
}

/* Returns a zeroed page for the fault from its region's reservation, or NULL. */
struct folio *pcc_reserved_folio(struct vm_fault *vmf)
{
	unsigned long region = vmf->address & PMD_MASK;
	unsigned int index = pte_index(vmf->address);
	pmd_t entry = pmdp_get_lockless(vmf->pmd);
	struct mm_struct *mm = vmf->vma->vm_mm;
	struct page *frame = NULL, *block = NULL;
	struct pcc_reservation *res;
	struct ptdesc *table;
	bool blank = false, due = false;

	if (!pmd_present(entry) || pmd_trans_huge(entry))
		return NULL;
	table = page_ptdesc(pmd_page(entry));
	/* Threads that race each take a block, so that none has to fill its page from elsewhere. */
	if (READ_ONCE(table->pt_index) == WANTS_RESERVATION) {
		block = allocate_block(vmf);
		if (!block)
			cmpxchg(&table->pt_index, WANTS_RESERVATION, ULONG_MAX);
	}

	scoped_guard(spinlock_irqsave, &pcc_reservation_lock) {
		res = pcc_find_reservation(table, mm);
		if (!res && block) {
			res = pcc_open_reservation(block, table, mm);
			block = NULL;
		}
		if (res && !test_bit(index, res->used)) {
			frame = pcc_reserved_block(res) + index;
			blank = pcc_use_frame(res, index);
			due = is_due(res);
		}
	}
	if (block) {
		set_page_refcounted(block);
		__free_pages(block, HPAGE_PMD_ORDER);
	}
	if (!frame)
		return NULL;
	post_alloc_hook(frame, 0, blank ? 0 : __GFP_ZERO);
	set_page_refcounted(frame);
	if (due)
		pcc_promote_later(vmf->vma, region, region + PMD_SIZE, promote);
	return page_folio(frame);
}
