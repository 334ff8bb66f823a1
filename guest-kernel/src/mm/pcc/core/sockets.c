// SPDX-License-Identifier: GPL-2.0
/*
 * Says which socket a core is on, and gives pages on a socket, for the copies of page tables.
 *
 * A socket is normally a NUMA node. A virtual machine may hide its sockets, and show one
 * node. vMitosis then sorts the cores into groups, and keeps a pool of pages for each.
 */
#include "copies.h"

/* A pool has twice the pages that tables would need to map all of memory. */
#define POOL_SHARE (PTRS_PER_PTE / 2)

/* How the guest learns its sockets. It is read when the copies of page tables are turned on. */
enum { VISIBLE, BY_HYPERCALL, BY_DISCOVERY };
static u64 sockets;
PCC_TUNABLE(sockets, VISIBLE, BY_DISCOVERY);

static unsigned int nr_groups;
PCC_GAUGE(core_groups, nr_groups);

static DEFINE_PER_CPU(int, group);
static struct list_head pools[BITS_PER_LONG];
static DEFINE_SPINLOCK(pool_lock);

unsigned int pcc_nr_sockets(void)
{
	return nr_groups ?: nr_node_ids;
}

int pcc_socket_of(int cpu)
{
	return nr_groups ? per_cpu(group, cpu) : cpu_to_node(cpu);
}

/* Whether @page is known to be on @socket. */
bool pcc_page_is_on(struct page *page, int socket)
{
	return !nr_groups && page_to_nid(page) == socket;
}

struct page *pcc_alloc_on(int socket, gfp_t gfp)
{
	struct page *page;

	if (!nr_groups)
		return alloc_pages_node(socket, gfp | __GFP_THISNODE, 0);
	guard(spinlock_irqsave)(&pool_lock);
	page = list_first_entry_or_null(&pools[socket], struct page, lru);
	if (page)
		list_del(&page->lru);
	return page;
}

void pcc_free_from_socket(struct page *page)
{
	if (!nr_groups) {
		__free_page(page);
		return;
	}
	guard(spinlock_irqsave)(&pool_lock);
	list_add(&page->lru, &pools[page_private(page)]);
}

/* A pool that comes out short costs only locality. */
static void fill_pool(int number, int cpu)
{
	unsigned long wanted = DIV_ROUND_UP(totalram_pages(), POOL_SHARE * HPAGE_PMD_NR);
	unsigned long first, pfn;

	INIT_LIST_HEAD(&pools[number]);
	for (first = 0; wanted && first < max_pfn; first += HPAGE_PMD_NR) {
		struct page *page = pfn_to_online_page(first);

		if (!page || !zone_spans_pfn(page_zone(page), first + HPAGE_PMD_NR - 1) ||
		    !pcc_host_has_near(cpu, first) ||
		    alloc_contig_range(first, first + HPAGE_PMD_NR, MIGRATE_MOVABLE,
				       GFP_KERNEL | __GFP_NOWARN))
			continue;
		for (pfn = first; pfn < first + HPAGE_PMD_NR; pfn++) {
			set_page_private(pfn_to_page(pfn), number);
			list_add_tail(&pfn_to_page(pfn)->lru, &pools[number]);
		}
		wanted--;
	}
}

/*
 * The time under which a cache line's transfer between two cores shows that they share a
 * socket. If all the times are alike, each core is taken to have a socket to itself.
 */
static u64 time_within_socket(void)
{
	u64 least = U64_MAX, most = 0;
	int a, b;

	for_each_online_cpu(a) {
		for_each_online_cpu(b) {
			if (a < b) {
				u64 time = pcc_transfer_time(a, b);

				least = min(least, time);
				most = max(most, time);
			}
		}
	}
	return most && 2 * most > 3 * least ? (least + most) / 2 : 0;
}

/* Each core joins the first group whose first core is on its socket. */
int pcc_find_sockets(void)
{
	u64 how = READ_ONCE(sockets), limit = how == BY_DISCOVERY ? time_within_socket() : 0;
	int firsts[BITS_PER_LONG], found = 0, cpu, i;

	if (how == VISIBLE)
		return nr_node_ids > BITS_PER_LONG ? -EINVAL : 0;
	for_each_online_cpu(cpu) {
		for (i = 0; i < found; i++)
			if (how == BY_DISCOVERY ? pcc_transfer_time(firsts[i], cpu) < limit :
			    pcc_ask_socket(firsts[i]) == pcc_ask_socket(cpu))
				break;
		if (i == BITS_PER_LONG)
			return -EINVAL;
		if (i == found)
			firsts[found++] = cpu;
		per_cpu(group, cpu) = i;
	}
	for (i = 0; i < found; i++)
		fill_pool(i, firsts[i]);
	nr_groups = found;
	return 0;
}
