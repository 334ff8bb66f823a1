/* SPDX-License-Identifier: GPL-2.0 */
/* What alloc/ shares within the driver. It holds our changes to Linux's allocators. */
#ifndef _MM_PCC_ALLOC_H
#define _MM_PCC_ALLOC_H

#include <linux/mmzone.h>
#include <linux/pcc/alloc.h>

/* What a 4KB page is used for. */
enum pcc_use {
	PCC_USE_FREE,
	PCC_USE_HUGE,
	PCC_USE_ANONYMOUS,	/* tmpfs too */
	PCC_USE_CACHE,
	PCC_USE_UNMOVABLE,
	PCC_USE_RESERVED,	/* an unused frame of a reservation */
	PCC_USE_UNUSABLE,	/* Linux's allocator never had it */
	PCC_NR_USES
};

/**
 * struct pcc_contents - what a 2MB block holds
 * @pages:	how many of its pages have each use
 * @free_chunks: how many entries of the buddy lists its free pages make up
 */
struct pcc_contents {
	unsigned int pages[PCC_NR_USES];
	unsigned int free_chunks;
};

/* contents.c */
struct pcc_contents pcc_block_contents(unsigned long pfn);
unsigned long pcc_free_blocks(void);
bool pcc_is_short(int node);

/* hybrid-lists.h */
void pcc_retype_block(struct page *page, int from, int to);

/* work.c */
void pcc_count_hybrid(void);

#endif /* _MM_PCC_ALLOC_H */
