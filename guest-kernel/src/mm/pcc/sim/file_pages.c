// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the huge pages of files, outside tmpfs, that 2MB entries map. A page is
 * code if the first of its present mappings was executable.
 */
#include "sim.h"

enum { UNMAPPED, DATA, CODE, KINDS };

static DEFINE_SPINLOCK(count_lock);
static u64 bytes[KINDS], peak[KINDS];

PCC_GAUGE(file_huge_bytes, READ_ONCE(bytes[DATA]));
PCC_GAUGE(code_huge_bytes, READ_ONCE(bytes[CODE]));
PCC_GAUGE(peak_file_huge_bytes, READ_ONCE(peak[DATA]));
PCC_GAUGE(peak_code_huge_bytes, READ_ONCE(peak[CODE]));

/* Called after @folio gained its first 2MB entry or lost its last. Such calls may race. */
void pcc_count_file_page(struct folio *folio, struct vm_area_struct *vma)
{
	unsigned long *kind = pcc_spare_word(folio);

	if (folio_test_swapbacked(folio))
		return;
	guard(spinlock)(&count_lock);
	if (*kind && !folio_entire_mapcount(folio)) {
		bytes[*kind] -= PMD_SIZE;
		*kind = UNMAPPED;
	} else if (!*kind && folio_entire_mapcount(folio)) {
		*kind = vma->vm_flags & VM_EXEC ? CODE : DATA;
		bytes[*kind] += PMD_SIZE;
		peak[*kind] = max(peak[*kind], bytes[*kind]);
	}
}
