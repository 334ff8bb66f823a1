/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A gigabyte is an aligned 1GB of physical memory. It has 512 slots, and each
 * slot is allocated as an ordinary 2MB folio, since Linux has no larger ones
 * for anonymous memory.
 */
#ifndef _MM_PCC_GIGABYTE_H
#define _MM_PCC_GIGABYTE_H

#include <linux/mm.h>

#define PCC_SLOTS PTRS_PER_PMD

/**
 * struct pcc_gigabyte - a gigabyte, and the slots of it that we hold
 * @pfn:	its first frame
 * @held:	the slots whose folios are allocated, and not yet mapped
 * @zeroed:	whether those are known to hold only zeros
 * @node:	its place in the pool
 */
struct pcc_gigabyte {
	unsigned long pfn;
	DECLARE_BITMAP(held, PCC_SLOTS);
	bool zeroed;
	struct list_head node;
};

static inline unsigned long pcc_slot_pfn(unsigned long first, unsigned int slot)
{
	return first + (slot << HPAGE_PMD_ORDER);
}

/* gigabyte.c */
struct pcc_gigabyte *pcc_claim_gigabyte(int node, bool compact);
struct pcc_gigabyte *pcc_claim_slots(unsigned long pfn, const unsigned long *wanted);
struct folio *pcc_take_slot(struct pcc_gigabyte *gigabyte, unsigned int slot);
void pcc_release_gigabyte(struct pcc_gigabyte *gigabyte);

/* giant_pool.c */
void pcc_zero_slot(struct folio *folio);
struct pcc_gigabyte *pcc_pooled_gigabyte(int node);
bool pcc_pool_gigabyte(int node);

/* targets.c */
void pcc_aim_migration(const unsigned long *gigabytes, unsigned int count);
void pcc_end_migration(void);

#endif /* _MM_PCC_GIGABYTE_H */
