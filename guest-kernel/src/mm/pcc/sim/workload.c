// SPDX-License-Identifier: GPL-2.0
/*
 * Counts each workload's tasks, memory and promotions. A workload is a process
 * that init started, with all its descendants, including those that become
 * daemons.
 *
 * A page is counted when it gains its first mapping and until it loses its
 * last, so a page that several processes share counts once.
 */
#include <linux/hugetlb.h>
#include <linux/sched/signal.h>

#include <asm/msr.h>

#include "sim.h"

#define CRASHES (sigmask(SIGILL) | sigmask(SIGABRT) | sigmask(SIGBUS) | \
		 sigmask(SIGFPE) | sigmask(SIGSEGV))

struct workload {
	pid_t pid;		/* of its first process */
	unsigned long root;	/* the page-table root of the process last held */
	int crash;		/* a signal that killed one of its processes */
	atomic_t tasks;
	atomic_long_t pages, huge_pages;
	atomic_long_t promotions, demotions;
	long peak_pages;
	long hugetlb_mapped, hugetlb_counted;
};

/* Indexed by workload number. Entry 0 is for tasks that are in no workload. */
static struct workload workloads[PCC_MAX_WORKLOADS + 1];
static atomic_t all_tasks;
static unsigned long free_at_start, least_free;
static DEFINE_SPINLOCK(hugetlb_count_lock);

#define for_each_workload(w) \
	for (w = workloads + 1; w < workloads + ARRAY_SIZE(workloads); w++)

int pcc_join_workload(u64 number)
{
	if (!number || number > PCC_MAX_WORKLOADS || current->pcc_workload ||
	    workloads[number].pid)
		return -EINVAL;
	if (!free_at_start) {
		free_at_start = global_zone_page_state(NR_FREE_PAGES);
		least_free = free_at_start;
	}
	workloads[number].pid = task_tgid_nr(current);
	current->pcc_workload = number;
	return 0;
}

pid_t pcc_workload_pid(const struct mm_struct *mm)
{
	return workloads[mm->pcc_workload].pid ?: -1;
}

void pcc_note_root(void)
{
	if (current->mm)
		workloads[current->pcc_workload].root = __pa(current->mm->pgd);
}

static unsigned int count_processes(void)
{
	struct task_struct *leader;
	unsigned int count = 0;

	guard(rcu)();
	for_each_process(leader)
		count += leader->pcc_workload && atomic_read(&leader->signal->live);
	return count;
}

/* Counts a workload's new task. Returns whether there are too many processes. */
bool pcc_add_task(struct task_struct *task)
{
	atomic_inc(&workloads[task->pcc_workload].tasks);
	return atomic_inc_return(&all_tasks) > PCC_MAX_PROCESSES &&
	       thread_group_leader(task) && count_processes() > PCC_MAX_PROCESSES;
}

/* Counts the current task's exit. Returns whether it was its workload's last. */
bool pcc_remove_task(long code)
{
	struct workload *w = &workloads[current->pcc_workload];
	int signal = code & 0x7f;

	if (signal && signal < SIGRTMIN && (sigmask(signal) & CRASHES))
		WRITE_ONCE(w->crash, signal);
	atomic_dec(&all_tasks);
	return atomic_dec_and_test(&w->tasks);
}

void pcc_new_mm(struct mm_struct *mm)
{
	mm->pcc_workload = current->pcc_workload;
	mm->pcc_eager = mm->pcc_workload && pcc_is_eager();
	assign_bit(PCC_MMF_DENSE, &mm->flags, mm->pcc_workload && pcc_has_dense_faults());
	if (pcc_present())
		wrmsrl(PCC_MSR_OWNER, __pa(mm->pgd) | mm->pcc_workload);
	if (static_cpu_has(X86_FEATURE_PTI))
		pcc_note_root_copy(kernel_to_user_pgdp(mm->pgd), mm->pgd);
}

void pcc_note_exec(void)
{
	struct pcc_area *area;

	if (!current->pcc_workload || !pcc_present())
		return;
	area = pcc_area(get_cpu());
	strscpy_pad((char *)area->range, current->comm, sizeof(area->range));
	/* The simulator reads the name straight from memory. */
	mb();
	wrmsrl(PCC_MSR_PROGRAM, __pa(current->mm->pgd));
	put_cpu();
}

void pcc_note_root_copy(const void *copy, const void *master)
{
	if (pcc_present())
		wrmsrl(PCC_MSR_COPY, (u64)PHYS_PFN(__pa(copy)) << 32 | PHYS_PFN(__pa(master)));
}

void pcc_note_free_memory(void)
{
	unsigned long free = global_zone_page_state(NR_FREE_PAGES);

	if (free < READ_ONCE(least_free))
		WRITE_ONCE(least_free, free);
}

void pcc_count_mapped(struct mm_struct *mm, long pages, long huge_pages)
{
	struct workload *w = &workloads[mm->pcc_workload];
	long now;

	if (!mm->pcc_workload)
		return;
	now = atomic_long_add_return(pages, &w->pages);
	if (now > READ_ONCE(w->peak_pages))
		WRITE_ONCE(w->peak_pages, now);
	if (pages > 0)
		pcc_note_free_memory();
	if (huge_pages) {
		atomic_long_add(huge_pages, &w->huge_pages);
		wrmsrl(PCC_MSR_HUGE,
		       (u64)mm->pcc_workload << 32 | (u32)(huge_pages / HPAGE_PMD_NR));
	}
}

/* Linux counts a hugetlb page once for each mapping, so cap that at the pages in use. */
void pcc_count_hugetlb(struct mm_struct *mm, long pages)
{
	struct workload *w = &workloads[mm->pcc_workload];
	long in_use = 0, change;
	struct hstate *h;

	guard(spinlock)(&hugetlb_count_lock);
	for_each_hstate(h)
		in_use += (h->nr_huge_pages - h->free_huge_pages) * pages_per_huge_page(h);
	w->hugetlb_mapped += pages;
	change = min(w->hugetlb_mapped, in_use) - w->hugetlb_counted;
	w->hugetlb_counted += change;
	pcc_count_mapped(mm, change, change);
}

void pcc_count_promotion(struct mm_struct *mm)
{
	atomic_long_inc(&workloads[mm->pcc_workload].promotions);
}

void pcc_count_demotion(struct mm_struct *mm)
{
	atomic_long_inc(&workloads[mm->pcc_workload].demotions);
}

/* A count can go below 0, if one workload maps a library first and another unmaps it last. */
static u64 bytes(atomic_long_t *pages)
{
	return PFN_PHYS(max(atomic_long_read(pages), 0L));
}

/* The resident bytes of all the workloads, hugetlb pages included. */
u64 pcc_footprint(void)
{
	struct workload *w;
	u64 total = 0;

	for_each_workload(w)
		total += bytes(&w->pages);
	return total;
}
PCC_GAUGE(footprint_bytes, pcc_footprint());

/* The most memory that the workloads have taken, including files and page tables. */
PCC_GAUGE(demand_bytes, PFN_PHYS(free_at_start - READ_ONCE(least_free)));

static ssize_t workloads_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	int len = sysfs_emit(buf, "pid,root,resident_bytes,peak_bytes,huge_bytes,%s\n",
			     "promotions,demotions,crash");
	struct workload *w;

	for_each_workload(w)
		if (w->pid)
			len += sysfs_emit_at(buf, len, "%d,%lu,%llu,%llu,%llu,%ld,%ld,%d\n",
					     w->pid, w->root, bytes(&w->pages),
					     PFN_PHYS(w->peak_pages), bytes(&w->huge_pages),
					     atomic_long_read(&w->promotions),
					     atomic_long_read(&w->demotions), w->crash);
	return len;
}
PCC_FILE(workloads, RO);
