// SPDX-License-Identifier: GPL-2.0
/*
 * Maps a whole 1GB region at its first fault, as Trident does. The gigabyte comes
 * zeroed from the pool, or else is a free one that the fault zeroes. A fault never
 * compacts. If it gets no gigabyte, Linux goes on to try a 2MB page.
 */
#include <linux/cpuset.h>
#include <linux/khugepaged.h>
#include <linux/mempolicy.h>

#include "../../internal.h"
#include "alloc/gigabyte.h"
#include "ops.h"

DEFINE_STATIC_KEY_FALSE(pcc_giant_faulting);

PCC_COUNTER(giant_faults);
/* First faults in a 1GB region that found no budget, or no free gigabyte. */
PCC_COUNTER(giant_fault_fallbacks);

static DEFINE_MUTEX(fill_lock);
/* The entry whose table is being filled. Other faults there wait for fill_lock. */
static pud_t *filling;

static ssize_t giant_faults_enabled_show(struct kobject *kobj, struct kobj_attribute *attr,
					 char *buf)
{
	return sysfs_emit(buf, "%d\n", static_key_enabled(&pcc_giant_faulting));
}

/* 1 lets faults map 1GB pages. The default is 0. */
static ssize_t giant_faults_enabled_store(struct kobject *kobj, struct kobj_attribute *attr,
					  const char *buf, size_t count)
{
	bool on;

	if (kstrtobool(buf, &on))
		return -EINVAL;
	if (on)
		static_branch_enable(&pcc_giant_faulting);
	else
		static_branch_disable(&pcc_giant_faulting);
	return count;
}
PCC_FILE(giant_faults_enabled, RW);

/* The node that the memory policy asks for. Interleaved memory can have no 1GB page. */
static int node_for(struct vm_area_struct *vma, unsigned long addr)
{
	int node = numa_node_id();
	struct mempolicy *policy;
	pgoff_t index;

	policy = get_vma_policy(vma, addr, 0, &index);
	if (policy->mode == MPOL_INTERLEAVE || policy->mode == MPOL_WEIGHTED_INTERLEAVE)
		node = nodes_weight(policy->nodes) > 1 ? NUMA_NO_NODE : first_node(policy->nodes);
	else if (!nodes_empty(policy->nodes) && !node_isset(node, policy->nodes))
		node = first_node(policy->nodes);
	mpol_cond_put(policy);
	return node != NUMA_NO_NODE && node_isset(node, cpuset_current_mems_allowed) ?
	       node : NUMA_NO_NODE;
}

static void map_giant(unsigned long start, unsigned long end)
{
	pid_t pid = task_tgid_nr(current);

	if (pcc_add_overlay(current->mm, start, pid) != PCC_DONE)
		return;
	pcc_count(&giant_faults);
	pcc_log(PCC_EVENT_PROMOTE_1G, pid, start, 0, "fault");
}

static bool fill(struct vm_fault *vmf, unsigned long addr, int node)
{
	struct pcc_gigabyte *gigabyte;
	unsigned int slot;
	pmd_t *pmds;

	gigabyte = pcc_pooled_gigabyte(node) ?: pcc_claim_gigabyte(node, false);
	if (!gigabyte)
		return false;
	/* The barrier in pmd_alloc() shows this to any core that sees the new table. */
	WRITE_ONCE(filling, vmf->pud);
	pmds = pmd_alloc(vmf->vma->vm_mm, vmf->pud, addr);
	for (slot = 0; pmds && slot < PCC_SLOTS; slot++) {
		struct folio *folio = pcc_take_slot(gigabyte, slot);

		if (!gigabyte->zeroed)
			pcc_zero_slot(folio);
		pcc_fill_hole(vmf->vma, addr + slot * PMD_SIZE, pmds + slot, folio);
	}
	WRITE_ONCE(filling, NULL);
	pcc_release_gigabyte(gigabyte);
	return pmds;
}

/* Returns VM_FAULT_FALLBACK if Linux is to go on with the fault. */
vm_fault_t pcc_giant_fault(struct vm_fault *vmf)
{
	unsigned long addr = vmf->address & PUD_MASK;
	struct vm_area_struct *vma = vmf->vma;
	bool filled = false;
	vm_fault_t ret;
	int node;

	if (!pud_none(pudp_get(vmf->pud)) && READ_ONCE(filling) != vmf->pud)
		return VM_FAULT_FALLBACK;
	node = vma->vm_mm == current->mm && pcc_can_be_giant(vma, addr) ?
	       node_for(vma, addr) : NUMA_NO_NODE;
	if (node == NUMA_NO_NODE)
		return VM_FAULT_FALLBACK;
	ret = vmf_anon_prepare(vmf);
	if (ret)
		return ret;
	khugepaged_enter_vma(vma, vma->vm_flags);

	guard(mutex)(&fill_lock);
	if (!pud_none(pudp_get(vmf->pud)))
		return VM_FAULT_FALLBACK;
	if (pcc_reserve_bytes(PUD_SIZE)) {
		filled = fill(vmf, addr, node);
		pcc_unreserve_bytes(PUD_SIZE);
	}
	if (!filled) {
		pcc_count(&giant_fault_fallbacks);
		return VM_FAULT_FALLBACK;
	}
	pcc_promote_later(vma, addr, addr + PUD_SIZE, map_giant);
	return 0;
}

/**
 * pcc_prezero_giant - zero one free gigabyte for the pool, if the pool is short
 * @region:	an untouched 1GB region, whose first fault may want it
 */
void pcc_prezero_giant(const struct pcc_candidate *region)
{
	int node;

	for_each_node_mask(node, region->process->bound)
		if (node_state(node, N_MEMORY) && pcc_pool_gigabyte(node))
			return;
}
EXPORT_SYMBOL_GPL(pcc_prezero_giant);
