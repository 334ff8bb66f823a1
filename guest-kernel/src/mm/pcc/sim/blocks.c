// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/pcc_blocks, a map of physical memory as CSV. Each 2MB block has a line
 * with its number, node and migrate type, and how many of its pages have each
 * use. A block that fragment.c withholds counts as unusable.
 */
#include <linux/memblock.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "alloc/alloc.h"
#include "sim.h"

static void *blocks_start(struct seq_file *file, loff_t *block)
{
	return *block < max_pfn >> HPAGE_PMD_ORDER ? block : NULL;
}

static void *blocks_next(struct seq_file *file, void *item, loff_t *block)
{
	++*block;
	return blocks_start(file, block);
}

static void blocks_stop(struct seq_file *file, void *item)
{
}

static int blocks_show(struct seq_file *file, void *item)
{
	unsigned long block = *(loff_t *)item, pfn = block << HPAGE_PMD_ORDER;
	struct pcc_contents held = { .pages[PCC_USE_UNUSABLE] = HPAGE_PMD_NR };
	struct page *page = pfn_to_online_page(pfn);
	int use;

	if (!block)
		seq_printf(file, "block,node,type,%s,chunks\n",
			   "free,huge,anonymous,cache,unmovable,reserved,unusable");
	if (!page)
		return 0;
	if (!pcc_is_withheld(page))
		held = pcc_block_contents(pfn);
	seq_printf(file, "%lu,%d,%s", block, page_to_nid(page),
		   migratetype_names[get_pageblock_migratetype(page)]);
	for (use = 0; use < PCC_NR_USES; use++)
		seq_put_decimal_ull(file, ",", held.pages[use]);
	seq_put_decimal_ull(file, ",", held.free_chunks);
	seq_putc(file, '\n');
	return 0;
}

static int __init pcc_blocks_init(void)
{
	static const struct seq_operations ops = {
		.start = blocks_start,
		.next = blocks_next,
		.stop = blocks_stop,
		.show = blocks_show,
	};

	return proc_create_seq("pcc_blocks", 0444, NULL, &ops) ? 0 : -ENOMEM;
}
late_initcall(pcc_blocks_init);
