// SPDX-License-Identifier: GPL-2.0
/*
 * Huge pages for mapped files, code included. They come in two ways. Readahead
 * makes one for a mapping that has MADV_HUGEPAGE, which counts as a huge fault.
 * A promotion collapses a region of a file that nobody has open for writing.
 */
#include <linux/shmem_fs.h>
#include <linux/userfaultfd_k.h>

#include "ops.h"

/* With 0, files outside tmpfs get no huge pages. The default is 1. */
static u64 huge_files = 1;
PCC_TUNABLE(huge_files, 0, 1);

/* With 1, khugepaged collapses those files too. The default is 0, as in Debian's kernel. */
static u64 khugepaged_files;
PCC_TUNABLE(khugepaged_files, 0, 1);

bool pcc_is_promotable_file(struct vm_area_struct *vma)
{
	return READ_ONCE(huge_files) && !(vma->vm_flags & VM_NO_KHUGEPAGED) &&
	       file_thp_enabled(vma) && vma->vm_file->f_mapping->a_ops->read_folio;
}

/*
 * Whether userfaultfd watches any mapping of the part of a file that @vma maps. A
 * collapse unmaps the pages there too, so their faults would be reported again.
 */
bool pcc_is_watched_file(struct vm_area_struct *vma)
{
	struct address_space *mapping;
	struct vm_area_struct *other;
	bool watched = false;

	if (!shmem_file(vma->vm_file))
		return false;
	mapping = vma->vm_file->f_mapping;
	i_mmap_lock_read(mapping);
	vma_interval_tree_foreach(other, &mapping->i_mmap, vma->vm_pgoff,
				  vma->vm_pgoff + vma_pages(vma) - 1)
		watched |= userfaultfd_armed(other);
	i_mmap_unlock_read(mapping);
	return watched;
}

bool pcc_khugepaged_skips(struct vm_area_struct *vma)
{
	if (vma_is_anonymous(vma) || shmem_file(vma->vm_file))
		return pcc_is_watched_file(vma);
	return !READ_ONCE(khugepaged_files) || !READ_ONCE(huge_files);
}

/* Whether readahead may make a folio of @order. If so, call pcc_unreserve_file() afterwards. */
bool pcc_reserve_file(unsigned int order)
{
	return order < HPAGE_PMD_ORDER || (READ_ONCE(huge_files) && pcc_reserve_shared(BIT(order)));
}

void pcc_unreserve_file(unsigned int order)
{
	if (order >= HPAGE_PMD_ORDER)
		pcc_unreserve();
}
