// SPDX-License-Identifier: GPL-2.0
/* Checks and parses dumps. Nothing in one is trusted. */
#include <linux/math64.h>
#include <linux/topology.h>

#include "core.h"

PCC_COUNTER(dumps_read);
PCC_COUNTER(dumps_corrupt);
PCC_COUNTER(dumps_stale);
PCC_COUNTER(dumps_oversized);
/* Entries whose address space was gone, or was init's. */
PCC_COUNTER(entries_orphaned);

static bool table_is_sound(const struct pcc_table *table,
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
	    !table_is_sound(&dump->huge, dump->entries, PMD_SIZE) ||
	    !table_is_sound(&dump->giant, dump->entries + dump->huge.entries,
			    PUD_SIZE))
		return PCC_DUMP_CORRUPT;
	return PCC_DUMP_GOOD;
}

/*
 * Each PCC halves on its own, so raw counts from two of them do not compare.
 * An entry's share of the weight, applied to all the walks, does.
 */
u64 pcc_estimate_walks(const struct pcc_table *table, u32 count)
{
	return count ? mul_u64_u64_div_u64(count, table->walks, table->weight) : 0;
}

static struct pcc_process *owner(struct pcc_round *round, u64 root)
{
	struct pcc_process *p;

	pcc_for_each_process(p, round)
		if (p->usage.root == root)
			return p;
	return NULL;
}

/* Adds a checked dump to @round. Returns the entries that had no owner. */
unsigned int pcc_parse_dump(const struct pcc_dump *dump, struct pcc_round *round)
{
	unsigned int i, orphans = 0;
	struct pcc_process *p;

	for (i = 0; i < dump->nr_spaces; i++) {
		p = owner(round, dump->spaces[i].root);
		if (!p)
			continue;
		p->usage.instructions += dump->spaces[i].instructions;
		p->usage.walks += dump->spaces[i].walks;
		p->usage.cycles += dump->spaces[i].cycles;
		p->usage.walk_cycles += dump->spaces[i].walk_cycles;
	}

	pcc_for_each_process(p, round)
		p->turns = 0;
	for (i = 0; i < dump->huge.entries + dump->giant.entries; i++) {
		const struct pcc_entry *e = &dump->entries[i];
		bool giant = i >= dump->huge.entries;
		struct pcc_candidate c = {
			.process = owner(round, e->root),
			.addr = e->address,
			.score = pcc_estimate_walks(giant ? &dump->giant : &dump->huge,
						    e->count),
			.huge = e->flags & PCC_ENTRY_HUGE,
		};

		if (!c.process) {
			orphans++;
		} else if (giant) {
			pcc_list_add(&round->giant, c);
		} else if (c.huge) {
			pcc_list_add(&round->huge, c);
		} else {
			c.rank = c.process->turns++;
			pcc_list_add(&round->small, c);
		}
	}
	return orphans;
}

/* Reads @cpu's waiting dump into @round, or counts it and drops it. */
void pcc_take_dump(int cpu, struct pcc_round *round)
{
	static const char * const reasons[] = {
		[PCC_REASON_TIMER] = "timer",
		[PCC_REASON_FULL] = "full",
		[PCC_REASON_DEMAND] = "demand",
	};
	const struct pcc_area *area = pcc_area(cpu);

	switch (pcc_check_dump(area, pcc_expected_sequence(cpu))) {
	case PCC_DUMP_GOOD:
		pcc_count(&dumps_read);
		pcc_log(PCC_EVENT_DUMP, cpu, 0, area->dump.huge.entries,
			reasons[area->dump.reason]);
		atomic64_add(pcc_parse_dump(&area->dump, round),
			     &entries_orphaned.value);
		break;
	case PCC_DUMP_CORRUPT:
		pcc_count(&dumps_corrupt);
		pcc_log(PCC_EVENT_DUMP, cpu, 0, 0, "corrupt");
		break;
	case PCC_DUMP_STALE:
		pcc_count(&dumps_stale);
		pcc_log(PCC_EVENT_DUMP, cpu, 0, 0, "stale");
		break;
	case PCC_DUMP_OVERSIZED:
		pcc_count(&dumps_oversized);
		pcc_log(PCC_EVENT_DUMP, cpu, 0, 0, "oversized");
		break;
	}
}
