// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the copies of a page-table entry in step with its master. A core's walker
 * sets the accessed and dirty bits only in the copy that it reads, so whatever
 * reads or removes an entry gathers them from all. Only pcc_merge_bits() is
 * called without the table's lock.
 */
#include "copies.h"

static DEFINE_PER_CPU(unsigned long, writes);
PCC_GAUGE(table_copy_writes, pcc_sum_of_cores(&writes));

static atomic64_t *atomic(void *entry)
{
	return entry;
}

static u64 walk_bits(u64 value)
{
	return value & _PAGE_PRESENT ? value & PCC_WALK_BITS : 0;
}

/* A table gets its copies as it is linked in, on the nodes where its parent has them. */
static void inherit(const struct pcc_copies *parent, u64 *table, enum pcc_level level)
{
	unsigned long nodes = level == PCC_PTE_LEVEL ? parent->for_leaves : parent->used;

	pcc_use_copies(table, level, nodes & parent->used, parent->for_leaves);
}

void pcc_set_entry(void *entry, u64 value, enum pcc_level level)
{
	struct pcc_copies *copies = pcc_copies_of(entry);
	u64 *below = pcc_table_below(entry, value, level);
	int node;

	if (copies && below)
		inherit(copies, below, level - 1);
	WRITE_ONCE(*(u64 *)entry, value);
	pcc_for_each_node(node, copies ? copies->kept : 0) {
		WRITE_ONCE(*pcc_copy_of(copies, node, entry),
			   below ? pcc_value_on(node, entry, value, level) : value);
		this_cpu_inc(writes);
	}
}
EXPORT_SYMBOL_GPL(pcc_set_entry);

/* @value must not point to a table. */
u64 pcc_exchange_entry(void *entry, u64 value)
{
	struct pcc_copies *copies = pcc_copies_of(entry);
	u64 old = atomic64_xchg(atomic(entry), value);
	int node;

	pcc_for_each_node(node, copies ? copies->kept : 0) {
		old |= walk_bits(atomic64_xchg(atomic(pcc_copy_of(copies, node, entry)), value));
		this_cpu_inc(writes);
	}
	return old;
}
EXPORT_SYMBOL_GPL(pcc_exchange_entry);

void pcc_protect_entry(void *entry)
{
	struct pcc_copies *copies = pcc_copies_of(entry);
	unsigned long nodes = copies ? copies->kept : 0;
	u64 old = READ_ONCE(*(u64 *)entry), new, bits = 0;
	int node;

	/* Once a copy is read-only, no walk can set its dirty bit. */
	pcc_for_each_node(node, nodes)
		bits |= walk_bits(atomic64_fetch_andnot(_PAGE_RW,
							atomic(pcc_copy_of(copies, node, entry))));
	do {
		new = pte_val(pte_wrprotect(__pte(old | bits)));
	} while (!try_cmpxchg((u64 *)entry, &old, new));
	pcc_for_each_node(node, nodes) {
		WRITE_ONCE(*pcc_copy_of(copies, node, entry), new);
		this_cpu_inc(writes);
	}
}
EXPORT_SYMBOL_GPL(pcc_protect_entry);

static bool clear_young(void *entry)
{
	return test_bit(_PAGE_BIT_ACCESSED, entry) && test_and_clear_bit(_PAGE_BIT_ACCESSED, entry);
}

int pcc_clear_young(void *entry)
{
	struct pcc_copies *copies = pcc_copies_of(entry);
	bool young = clear_young(entry);
	int node;

	pcc_for_each_node(node, copies ? copies->kept : 0) {
		if (!clear_young(pcc_copy_of(copies, node, entry)))
			continue;
		young = true;
		this_cpu_inc(writes);
	}
	return young;
}

/*
 * Sets in the master the bits that walks have set in its copies, as a walk of the
 * master would have. Linux can then compare what it has read with the master itself.
 */
void pcc_merge_bits(void *entry)
{
	u64 old = READ_ONCE(*(u64 *)entry), bits = 0;
	struct pcc_copies *copies;
	int node;

	if (!(old & _PAGE_PRESENT) || (old & PCC_WALK_BITS) == PCC_WALK_BITS)
		return;
	copies = pcc_copies_of(entry);
	/* Linux reads these bits only in leaves. */
	if (!copies || (copies->level != PCC_PTE_LEVEL && !(old & _PAGE_PSE)))
		return;
	/* This pairs with the release in make_copy(). */
	pcc_for_each_node(node, smp_load_acquire(&copies->kept)) {
		u64 copy = READ_ONCE(*pcc_copy_of(copies, node, entry));

		/* Otherwise the entry is being changed. */
		if (!((copy ^ old) & ~PCC_WALK_BITS))
			bits |= copy & ~old;
	}
	while (bits) {
		u64 seen = cmpxchg((u64 *)entry, old, old | bits);

		if (seen == old || (seen ^ old) & ~PCC_WALK_BITS)
			break;
		old = seen;
	}
}
EXPORT_SYMBOL_GPL(pcc_merge_bits);
