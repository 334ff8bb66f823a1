/* SPDX-License-Identifier: GPL-2.0 */
/* Lets khugepaged.c drive khugepaged's scanner, which is static in mm/khugepaged.c. */
#include <linux/pcc/alloc.h>
#include <linux/pcc/core.h>
#include <linux/pcc/ops.h>

/**
 * pcc_khugepaged_step - advance khugepaged's own scanner by one 2MB region
 * @progress:	increased by the pages scanned
 *
 * Return: 1 after a collapse, -ENOMEM if there was no free 2MB block, -ENOENT
 * if the scanner has come to the end of its list, and otherwise 0.
 */
int pcc_khugepaged_step(unsigned int *progress)
{
	struct collapse_control *cc = &khugepaged_collapse_control;
	int result = SCAN_FAIL;
	bool more;

	spin_lock(&khugepaged_mm_lock);
	if (khugepaged_has_work())
		*progress += khugepaged_scan_mm_slot(HPAGE_PMD_NR, &result, cc);
	/*
	 * The scanner also reports a success each time that it passes a shared
	 * page which is huge already. It has then tallied no small pages.
	 */
	if (result == SCAN_SUCCEED && !memchr_inv(cc->node_load, 0, sizeof(cc->node_load)))
		result = SCAN_PMD_MAPPED;
	if (result == SCAN_SUCCEED && khugepaged_scan.mm_slot)
		pcc_count_promotion(khugepaged_scan.mm_slot->slot.mm);
	more = khugepaged_has_work() && khugepaged_scan.mm_slot;
	spin_unlock(&khugepaged_mm_lock);

	if (result == SCAN_SUCCEED)
		return 1;
	if (result == SCAN_ALLOC_HUGE_PAGE_FAIL)
		return -ENOMEM;
	return more ? 0 : -ENOENT;
}
