/* SPDX-License-Identifier: GPL-2.0 */
/* Copies of page tables, as the files that make them and keep them in step see them. */
#ifndef _MM_PCC_COPIES_H
#define _MM_PCC_COPIES_H

#include <linux/memblock.h>

#include "core.h"

/* The bits that a page walk sets, in whichever copy it reads. */
#define PCC_WALK_BITS (_PAGE_ACCESSED | _PAGE_DIRTY)

/**
 * struct pcc_copies - the copies of one table, which that table's lock protects
 * @kept:	the nodes that have a copy, which is kept in step
 * @used:	those whose copy cores may be sent to
 * @for_leaves:	the nodes on which a new table of PTEs below this one gets a copy
 * @level:	the table's
 * @on:		each node's copy
 */
struct pcc_copies {
	unsigned long kept;
	unsigned long used;
	unsigned long for_leaves;
	enum pcc_level level;
	u64 *on[];
};

#define pcc_for_each_node(node, mask) \
	for (unsigned long __left = (mask); __left && (node = __ffs(__left), true); \
	     __left &= __left - 1)

/* By the master's frame number. */
extern struct pcc_copies **pcc_all_copies;

/* The copies of the table that holds @entry. Linux also keeps entries on its stacks. */
static inline struct pcc_copies *pcc_copies_of(const void *entry)
{
	unsigned long pfn = PHYS_PFN((unsigned long)entry - PAGE_OFFSET);

	return pfn < max_pfn ? READ_ONCE(pcc_all_copies[pfn]) : NULL;
}

static inline u64 *pcc_copy_of(const struct pcc_copies *copies, int node, const void *entry)
{
	return copies->on[node] + offset_in_page(entry) / sizeof(u64);
}

/* The user's table that @value points to, if it is in @entry of a table at @level. */
static inline u64 *pcc_table_below(const void *entry, u64 value, enum pcc_level level)
{
	if (level == PCC_PTE_LEVEL || (value & (_PAGE_PRESENT | _PAGE_PSE)) != _PAGE_PRESENT ||
	    (level == PCC_ROOT_LEVEL && !pgdp_maps_userspace((void *)entry)))
		return NULL;
	return __va(value & PTE_PFN_MASK);
}

/* copies.c */
int pcc_start_copying(void);
u64 pcc_value_on(int node, const void *entry, u64 value, enum pcc_level level);
void pcc_use_copies(u64 *table, enum pcc_level level, unsigned long nodes,
		    unsigned long for_leaves);
void pcc_free_unused(u64 *table);
bool pcc_is_root_copy(u64 root, u64 master);
void pcc_reload_root(struct mm_struct *mm);

/* sockets.c. Elsewhere, a copy's node means its socket, whether or not Linux sees that. */
int pcc_find_sockets(void);
unsigned int pcc_nr_sockets(void);
int pcc_socket_of(int cpu);
bool pcc_page_is_on(struct page *page, int socket);
struct page *pcc_alloc_on(int socket, gfp_t gfp);
void pcc_free_from_socket(struct page *page);

#endif /* _MM_PCC_COPIES_H */
