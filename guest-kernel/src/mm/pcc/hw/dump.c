// SPDX-License-Identifier: GPL-2.0
/* Checks a dump's format, and converts its counts to walks. Nothing in a dump is trusted. */
#include <linux/math64.h>

#include "hw.h"

static bool table_is_valid(const struct pcc_table *table,
			   const struct pcc_entry *entries, unsigned long size)
{
	const struct pcc_entry *e;

	if (table->weight > table->walks)
		return false;
	for (e = entries; e < entries + table->entries; e++)
		if (!IS_ALIGNED(e->address, size) || e->address >= TASK_SIZE_MAX ||
		    !PAGE_ALIGNED(e->root) || (e->flags & ~PCC_ENTRY_HUGE) ||
		    e->count > table->weight)
			return false;
	return true;
}

enum pcc_dump_verdict pcc_check_dump(const struct pcc_area *area, u64 sequence)
{
	const struct pcc_dump *dump = &area->dump;

	if (area->signature != PCC_SIGNATURE || area->version != PCC_ABI_VERSION)
		return PCC_DUMP_CORRUPT;
	if (area->sequence != sequence)
		return PCC_DUMP_STALE;
	if (dump->huge.entries > PCC_MAX_ENTRIES ||
	    dump->giant.entries > PCC_MAX_ENTRIES ||
	    dump->nr_spaces > PCC_MAX_SPACES)
		return PCC_DUMP_OVERSIZED;
	if (dump->reason < PCC_REASON_TIMER || dump->reason > PCC_REASON_DEMAND ||
	    !table_is_valid(&dump->huge, dump->entries, PMD_SIZE) ||
	    !table_is_valid(&dump->giant, dump->entries + dump->huge.entries, PUD_SIZE))
		return PCC_DUMP_CORRUPT;
	return PCC_DUMP_GOOD;
}

/*
 * A PCC halves all its counts whenever one saturates, so the raw counts of two
 * cores cannot be compared. The table's weight is its total of walks, halved at
 * the same moments. An entry's share of that weight is therefore an estimate of
 * its share of the walks.
 */
u64 pcc_estimate_walks(const struct pcc_table *table, u32 count)
{
	return count ? mul_u64_u64_div_u64(count, table->walks, table->weight) : 0;
}
