// SPDX-License-Identifier: GPL-2.0
/*
 * Makes and frees copies of page tables on other NUMA nodes, for Mitosis.
 *
 * Linux keeps working on its own tables, the masters. A copy's leaf entries are
 * the master's. Any other entry points to the next table's copy on the same
 * node, or to its master if there is none. Both are always correct, so a failed
 * allocation costs only locality, and a live process can gain copies one table
 * at a time. A copy is freed with its master, when no core can still walk either.
 */
#include <linux/pcc/pcid.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include <asm/tlbflush.h>

#include "copies.h"

/* Copies are made under the locks of page tables. */
#define GFP_COPY (GFP_NOWAIT | __GFP_NOWARN)

PCC_COUNTER(table_copies_made);
PCC_COUNTER(table_copies_freed);
/* The copies that a node had no memory for. */
PCC_COUNTER(table_copies_refused);

DEFINE_STATIC_KEY_FALSE(pcc_copying_tables);
EXPORT_SYMBOL_GPL(pcc_copying_tables);
struct pcc_copies **pcc_all_copies;

static DEFINE_PER_CPU(pgd_t *, loaded_master);
static DEFINE_PER_CPU(pgd_t *, loaded_root);

int pcc_start_copying(void)
{
	int err = pcc_find_sockets();

	if (err)
		return err;
	pcc_all_copies = vcalloc(max_pfn, sizeof(*pcc_all_copies));
	if (!pcc_all_copies)
		return -ENOMEM;
	static_branch_enable(&pcc_copying_tables);
	return 0;
}

static void *table_on(int node, void *master)
{
	struct pcc_copies *copies = pcc_copies_of(master);

	/* This pairs with the release in pcc_use_copies(). */
	return copies && smp_load_acquire(&copies->used) & BIT(node) ? copies->on[node] : master;
}

/* What @node's copy of @entry holds, when its master holds @value. */
u64 pcc_value_on(int node, const void *entry, u64 value, enum pcc_level level)
{
	u64 *below = pcc_table_below(entry, value, level);

	return below ? (value & ~PTE_PFN_MASK) | __pa(table_on(node, below)) : value;
}

static void make_copy(struct pcc_copies *copies, u64 *table, enum pcc_level level, int node)
{
	struct page *page = pcc_alloc_on(node, GFP_COPY);
	u64 *copy;
	int i;

	pcc_count(page ? &table_copies_made : &table_copies_refused);
	if (!page)
		return;
	copy = page_address(page);
	memcpy(copy, table, PAGE_SIZE);
	for (i = 0; level != PCC_PTE_LEVEL && i < PTRS_PER_PTE; i++)
		if (copy[i])
			copy[i] = pcc_value_on(node, table + i, copy[i], level);
	if (level == PCC_ROOT_LEVEL)
		pcc_note_root_copy(copy, table);
	mod_node_page_state(page_pgdat(page), NR_PAGETABLE, 1);
	copies->on[node] = copy;
	/* pcc_merge_bits() reads the copy with no lock, once it sees this bit. */
	smp_store_release(&copies->kept, copies->kept | BIT(node));
}

/**
 * pcc_use_copies - choose the nodes on which a table has copies, and make any that it lacks
 * @table:	a master, which is locked, or which nothing points to yet
 * @level:	its level
 * @nodes:	the nodes. Copies on others stay in step until pcc_free_unused()
 * @for_leaves:	as in struct pcc_copies
 */
void pcc_use_copies(u64 *table, enum pcc_level level, unsigned long nodes,
		    unsigned long for_leaves)
{
	struct pcc_copies *copies = pcc_copies_of(table);
	int node;

	/* A table of PTEs points to no other, so its master serves its own node. */
	pcc_for_each_node(node, level == PCC_PTE_LEVEL ? nodes : 0)
		if (pcc_page_is_on(virt_to_page(table), node))
			nodes &= ~BIT(node);
	if (!copies && nodes) {
		copies = kzalloc(struct_size(copies, on, pcc_nr_sockets()), GFP_COPY);
		if (!copies)
			pcc_count(&table_copies_refused);
		/* A reader with no lock must find it cleared. */
		smp_store_release(&pcc_all_copies[PHYS_PFN(__pa(table))], copies);
	}
	if (!copies)
		return;
	copies->level = level;
	pcc_for_each_node(node, nodes & ~copies->kept)
		make_copy(copies, table, level, node);
	copies->for_leaves = for_leaves;
	/* Another core may load a root as soon as it sees this. */
	smp_store_release(&copies->used, nodes & copies->kept);
}

static void free_copy(struct page *page)
{
	mod_node_page_state(page_pgdat(page), NR_PAGETABLE, -1);
	pcc_count(&table_copies_freed);
	pcc_free_from_socket(page);
}

static void free_copy_rcu(struct rcu_head *head)
{
	free_copy(container_of(head, struct page, rcu_head));
}

/* Frees a locked table's copies that are not used. Their bits must have been merged. */
void pcc_free_unused(u64 *table)
{
	struct pcc_copies *copies = pcc_copies_of(table);
	unsigned long unused = copies->kept & ~copies->used;
	int node;

	WRITE_ONCE(copies->kept, copies->used);
	pcc_for_each_node(node, unused)
		call_rcu(&virt_to_page(copies->on[node])->rcu_head, free_copy_rcu);
}

/* Linux calls this for every page that it frees. */
void pcc_free_copies(struct page *page)
{
	struct pcc_copies **slot = &pcc_all_copies[page_to_pfn(page)], *copies = *slot;
	int node;

	if (!copies)
		return;
	WRITE_ONCE(*slot, NULL);
	pcc_for_each_node(node, copies->kept)
		free_copy(virt_to_page(copies->on[node]));
	kfree(copies);
}

/* The hardware names a process by the root that a core has loaded. Both addresses are physical. */
bool pcc_is_root_copy(u64 root, u64 master)
{
	struct pcc_copies *copies = pcc_copies_tables() ? pcc_copies_of(__va(master)) : NULL;
	int node;

	/* A dump may be older than the freeing of a copy, whose address then stays in the list. */
	for (node = 0; copies && node < pcc_nr_sockets(); node++)
		if (READ_ONCE(copies->on[node]) == __va(root))
			return true;
	return false;
}

void pcc_choose_root(pgd_t *pgd)
{
	this_cpu_write(loaded_master, pgd);
	this_cpu_write(loaded_root, table_on(pcc_socket_of(smp_processor_id()), pgd));
}

pgd_t *pcc_chosen_root(pgd_t *pgd)
{
	return this_cpu_read(loaded_master) == pgd ? this_cpu_read(loaded_root) : pgd;
}

static void reload_root(void *data)
{
	struct mm_struct *mm = data;

	if (this_cpu_read(cpu_tlbstate.loaded_mm) != mm)
		return;
	pcc_choose_root(mm->pgd);
	write_cr3((pcc_read_cr3() & ~CR3_ADDR_MASK) | __pa(pcc_chosen_root(mm->pgd)));
}

/* Afterwards no core walks a copy that is not used. A flush would keep the root that it finds. */
void pcc_reload_root(struct mm_struct *mm)
{
	/* A core that joins the mask after this point sees the new copies. */
	smp_mb();
	on_each_cpu_mask(mm_cpumask(mm), reload_root, mm, true);
	/* A core that is running another process still has entries under this one's PCID. */
	if (cpu_feature_enabled(X86_FEATURE_PCID))
		flush_tlb_mm(mm);
}
