// SPDX-License-Identifier: GPL-2.0
/*
 * Decides where page tables go: Mitosis's replication and migration, or interleaving.
 *
 * A process starts with copies on its own node. When one of its threads runs on
 * another, that thread reviews all its tables before it returns to user mode, as
 * AutoNUMA's scan does. Under migrate, a review also comes at each period.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/task_work.h>

#include "core/copies.h"
#include "ops.h"

enum placement { FIRST_TOUCH, INTERLEAVE, MIGRATE, REPLICATE };

static const char * const names[] = { "first-touch", "interleave", "migrate", "replicate" };
static enum placement placement;

/* The least time between two reviews of a process that has not moved. */
static u64 table_period_ms = 1000;
PCC_TUNABLE(table_period_ms, 0, UINT_MAX);

/* 1 makes each review compare every copy with its master. The debug kernel's default is 1. */
static u64 check_tables = IS_ENABLED(CONFIG_DEBUG_VM);
PCC_TUNABLE(check_tables, 0, 1);

PCC_COUNTER(table_reviews);
PCC_COUNTER(table_copies_checked);

DEFINE_STATIC_KEY_FALSE(pcc_interleaving_tables);
EXPORT_SYMBOL_GPL(pcc_interleaving_tables);

/**
 * struct review - one pass over an address space's tables
 * @mm:		the address space
 * @nodes:	the nodes that it runs on
 * @by_data:	whether a table of PTEs gets only one copy, where most of its pages are
 * @changed:	whether any table's used copies have changed
 * @visit:	called for each table, under its lock, before those below it
 */
struct review {
	struct mm_struct *mm;
	unsigned long nodes;
	bool by_data;
	bool changed;
	void (*visit)(struct review *review, u64 *table, enum pcc_level level);
};

static spinlock_t *lock_of(struct mm_struct *mm, u64 *table, enum pcc_level level)
{
	if (level == PCC_PTE_LEVEL)
		return ptlock_ptr(virt_to_ptdesc(table));
	return level == PCC_PMD_LEVEL ? pmd_lockptr(mm, (pmd_t *)table) : &mm->page_table_lock;
}

/* Points the copies of a locked table's @entry at the copies that the next table now uses. */
static void relink(u64 *entry, enum pcc_level level)
{
	struct pcc_copies *copies = pcc_copies_of(entry);
	int node;

	pcc_for_each_node(node, copies ? copies->kept : 0) {
		u64 *copy = pcc_copy_of(copies, node, entry);
		u64 wanted = pcc_value_on(node, entry, *entry, level);

		if ((READ_ONCE(*copy) ^ wanted) & PTE_PFN_MASK)
			WRITE_ONCE(*copy, wanted | (*copy & _PAGE_ACCESSED));
	}
}

/* The mmap write lock keeps the upper tables in place, but not a tmpfs file's table of PTEs. */
static void walk_tables(struct review *review, u64 *table, enum pcc_level level)
{
	spinlock_t *lock = lock_of(review->mm, table, level);
	u64 *entry, *below;

	scoped_guard(spinlock, lock)
		review->visit(review, table, level);
	for (entry = table; entry < table + PTRS_PER_PTE; entry++) {
		below = pcc_table_below(entry, READ_ONCE(*entry), level);
		if (!below)
			continue;
		if (level > PCC_PMD_LEVEL)
			walk_tables(review, below, level - 1);
		spin_lock(lock);
		below = pcc_table_below(entry, *entry, level);
		if (below && level == PCC_PMD_LEVEL) {
			spinlock_t *inner = lock_of(review->mm, below, PCC_PTE_LEVEL);

			spin_lock_nested(inner, SINGLE_DEPTH_NESTING);
			review->visit(review, below, PCC_PTE_LEVEL);
			spin_unlock(inner);
		}
		if (below)
			relink(entry, level);
		spin_unlock(lock);
		cond_resched();
	}
}

/* The node that holds over half of the pages that a table of PTEs maps, as a mask. */
static unsigned long node_of_data(u64 *table)
{
	u16 pages[BITS_PER_LONG] = {}, total = 0;
	int i;

	for (i = 0; i < PTRS_PER_PTE; i++) {
		pte_t pte = __pte(table[i]);

		if (pte_present(pte) && !pte_special(pte) && pfn_valid(pte_pfn(pte))) {
			pages[pfn_to_nid(pte_pfn(pte))]++;
			total++;
		}
	}
	for (i = 0; i < nr_node_ids; i++)
		if (2 * pages[i] > total)
			return BIT(i);
	return 0;
}

static unsigned long used_copies(u64 *table)
{
	struct pcc_copies *copies = pcc_copies_of(table);

	return copies ? copies->used : 0;
}

static void place(struct review *review, u64 *table, enum pcc_level level)
{
	unsigned long nodes = review->nodes, before = used_copies(table);

	if (review->by_data && level == PCC_PTE_LEVEL)
		nodes &= node_of_data(table);
	pcc_use_copies(table, level, nodes, review->by_data ? 0 : review->nodes);
	review->changed |= used_copies(table) != before;
}

static void retire(struct review *review, u64 *table, enum pcc_level level)
{
	struct pcc_copies *copies = pcc_copies_of(table);
	int i;

	if (!copies || copies->kept == copies->used)
		return;
	for (i = 0; i < PTRS_PER_PTE; i++)
		pcc_merge_bits(table + i);
	pcc_free_unused(table);
}

static void check(struct review *review, u64 *table, enum pcc_level level)
{
	struct pcc_copies *copies = pcc_copies_of(table);
	u64 *entry;
	int node;

	pcc_for_each_node(node, copies ? copies->kept : 0) {
		pcc_count(&table_copies_checked);
		WARN_ON_ONCE(nr_node_ids > 1 &&
			     !pcc_page_is_on(virt_to_page(copies->on[node]), node));
		for (entry = table; entry < table + PTRS_PER_PTE; entry++) {
			u64 copy = READ_ONCE(*pcc_copy_of(copies, node, entry));
			u64 wanted = pcc_value_on(node, entry, READ_ONCE(*entry), level);

			WARN_ONCE((copy ^ wanted) & ~(wanted & _PAGE_PRESENT ? PCC_WALK_BITS : 0),
				  "pcc: a level %d entry is %llx on node %d, and should be %llx\n",
				  level, copy, node, wanted);
		}
	}
}

static void walk_mm(struct review *review, typeof(review->visit) visit)
{
	review->visit = visit;
	walk_tables(review, (u64 *)review->mm->pgd, PCC_ROOT_LEVEL);
}

/* Replication keeps a node for as long as a thread may return to it. */
static unsigned long nodes_of_threads(void)
{
	unsigned long nodes = 0, had = current->mm->pcc_table_nodes;
	struct task_struct *thread;
	int cpu;

	guard(rcu)();
	for_each_thread(current, thread) {
		nodes |= BIT(pcc_socket_of(task_cpu(thread)));
		if (placement == REPLICATE)
			for_each_cpu_and(cpu, thread->cpus_ptr, cpu_online_mask)
				nodes |= had & BIT(pcc_socket_of(cpu));
	}
	return nodes;
}

static void review_tables(struct mm_struct *mm)
{
	struct review review = { .mm = mm, .nodes = nodes_of_threads() };

	review.by_data = placement == MIGRATE && hweight_long(review.nodes) > 1;
	if (READ_ONCE(check_tables))
		walk_mm(&review, check);
	walk_mm(&review, place);
	if (review.changed) {
		pcc_reload_root(mm);
		walk_mm(&review, retire);
	}
	WRITE_ONCE(mm->pcc_table_nodes, review.nodes);
	WRITE_ONCE(mm->pcc_tables_due, jiffies + msecs_to_jiffies(READ_ONCE(table_period_ms)));
	pcc_count(&table_reviews);
}

static void review_in_thread(struct callback_head *work)
{
	struct mm_struct *mm = container_of(work, struct mm_struct, pcc_table_work);

	/* The thread may have exited, or run another program, in the meantime. */
	if (current->mm == mm && !mmap_write_lock_killable(mm)) {
		review_tables(mm);
		mmap_write_unlock(mm);
	}
	/* This pairs with the exchange in pcc_note_running(). */
	smp_store_release(&work->func, NULL);
	mmdrop(mm);
}

static unsigned long this_socket(void)
{
	return BIT(pcc_socket_of(raw_smp_processor_id()));
}

/* The scheduler calls this after each switch, and at each tick. */
void pcc_note_running(void)
{
	struct mm_struct *mm = current->mm;
	unsigned long nodes = mm ? READ_ONCE(mm->pcc_table_nodes) : 0;

	if (!nodes || current->flags & (PF_KTHREAD | PF_EXITING))
		return;
	if (nodes & this_socket() && time_before(jiffies, READ_ONCE(mm->pcc_tables_due)))
		return;
	if (cmpxchg(&mm->pcc_table_work.func, NULL, review_in_thread))
		return;
	mmgrab(mm);
	/* It fails only for a task that is exiting. */
	WARN_ON_ONCE(task_work_add(current, &mm->pcc_table_work, TWA_RESUME | TWAF_NO_ALLOC));
}

void pcc_new_root(struct mm_struct *mm)
{
	unsigned long here = this_socket();

	mm->pcc_table_work.func = NULL;
	mm->pcc_table_nodes = here;
	mm->pcc_tables_due = jiffies + msecs_to_jiffies(READ_ONCE(table_period_ms));
	/* Linux changes the kernel's half of every root under this lock. */
	guard(spinlock)(&pgd_lock);
	pcc_use_copies((u64 *)mm->pgd, PCC_ROOT_LEVEL, here, here);
}

struct page *pcc_alloc_interleaved(gfp_t gfp, unsigned int order)
{
	static int last = NUMA_NO_NODE;
	int node;

	/* The kernel's own tables are the ones that no cgroup is charged for. */
	if (!(gfp & __GFP_ACCOUNT))
		return alloc_pages(gfp, order);
	node = next_node_in(READ_ONCE(last), node_states[N_MEMORY]);
	WRITE_ONCE(last, node);
	return alloc_pages_node(node, gfp, order);
}
EXPORT_SYMBOL_GPL(pcc_alloc_interleaved);

static ssize_t page_tables_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", names[READ_ONCE(placement)]);
}

/* The placement for processes that start later. It can leave first-touch, the default, once. */
static ssize_t page_tables_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	int wanted = sysfs_match_string(names, buf), err = 0;
	static DEFINE_MUTEX(lock);

	guard(mutex)(&lock);
	if (wanted < 0)
		return wanted;
	if (placement != FIRST_TOUCH)
		return wanted == placement ? count : -EBUSY;
	if (wanted == INTERLEAVE)
		static_branch_enable(&pcc_interleaving_tables);
	else if (wanted != FIRST_TOUCH)
		err = pcc_start_copying();
	if (!err)
		WRITE_ONCE(placement, wanted);
	return err ?: count;
}
PCC_FILE(page_tables, RW);

/* Each node's bytes of page tables and their copies. Linux's own count lags behind the cores'. */
static ssize_t table_bytes_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	int node, cpu, len = 0;

	for_each_online_node(node) {
		pg_data_t *data = NODE_DATA(node);
		long pages = atomic_long_read(&data->vm_stat[NR_PAGETABLE]);

		for_each_online_cpu(cpu) {
			struct per_cpu_nodestat *own = per_cpu_ptr(data->per_cpu_nodestats, cpu);

			pages += own->vm_node_stat_diff[NR_PAGETABLE];
		}
		len += sysfs_emit_at(buf, len, "%d %llu\n", node, PFN_PHYS(max(pages, 0L)));
	}
	return len;
}
PCC_FILE(table_bytes, RO);
