// SPDX-License-Identifier: GPL-2.0
/* Gathers the entries of the cores' dumps into a round's lists of candidates. */
#include "copies.h"

PCC_COUNTER(dumps_read);
PCC_COUNTER(dumps_corrupt);
PCC_COUNTER(dumps_stale);
PCC_COUNTER(dumps_oversized);
/* Entries that belong to init, or to a process that has exited. */
PCC_COUNTER(entries_orphaned);

struct pcc_process *pcc_find_process(struct pcc_round *round, u64 root)
{
	struct pcc_process *p;

	pcc_for_each_process(p, round)
		if (p->usage.root == root)
			return p;
	/* With page-table isolation, user mode runs on the second page of the root. */
	pcc_for_each_process(p, round)
		if (static_cpu_has(X86_FEATURE_PTI) ? root == p->usage.root + PAGE_SIZE :
						      pcc_is_root_copy(root, p->usage.root))
			return p;
	return NULL;
}

/* Adds a checked dump to @round. Returns how many entries matched no process. */
unsigned int pcc_parse_dump(const struct pcc_dump *dump, struct pcc_round *round)
{
	unsigned int i, orphans = 0;
	struct pcc_process *p;

	for (i = 0; i < dump->nr_spaces; i++) {
		p = pcc_find_process(round, dump->spaces[i].root);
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
		bool is_1gb = i >= dump->huge.entries;
		struct pcc_candidate c = {
			.process = pcc_find_process(round, e->root),
			.addr = e->address,
			.score = pcc_estimate_walks(is_1gb ? &dump->giant : &dump->huge,
						    e->count),
			.huge = e->flags & PCC_ENTRY_HUGE,
		};

		if (!c.process) {
			orphans++;
		} else if (is_1gb) {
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

/* Reads @cpu's waiting dump into @round. A bad dump is counted, logged and dropped. */
void pcc_take_dump(int cpu, struct pcc_round *round)
{
	static const char * const reasons[] = {
		[PCC_REASON_TIMER] = "timer",
		[PCC_REASON_FULL] = "full",
		[PCC_REASON_DEMAND] = "demand",
	};
	static const struct {
		const char *name;
		struct pcc_counter *counter;
	} faults[] = {
		[PCC_DUMP_CORRUPT] = { "corrupt", &dumps_corrupt },
		[PCC_DUMP_STALE] = { "stale", &dumps_stale },
		[PCC_DUMP_OVERSIZED] = { "oversized", &dumps_oversized },
	};
	const struct pcc_area *area = pcc_area(cpu);
	enum pcc_dump_verdict verdict = pcc_check_dump(area, pcc_expected_sequence(cpu));

	if (verdict != PCC_DUMP_GOOD) {
		pcc_count(faults[verdict].counter);
		pcc_log(PCC_EVENT_DUMP, cpu, 0, 0, faults[verdict].name);
		return;
	}
	pcc_count(&dumps_read);
	pcc_log(PCC_EVENT_DUMP, cpu, 0, area->dump.huge.entries, reasons[area->dump.reason]);
	atomic64_add(pcc_parse_dump(&area->dump, round), &entries_orphaned.value);
}
