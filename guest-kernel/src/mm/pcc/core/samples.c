// SPDX-License-Identifier: GPL-2.0
/*
 * Counts walks from samples, in the PCC's place. The sampler's interrupt adds each
 * record to a hash table of 2MB regions, and a round turns that table into its
 * lists of candidates. Any policy that tracks walks can therefore run on either.
 * All of this work is charged as scanning.
 */
#include <linux/hash.h>
#include <linux/slab.h>

#include "../../internal.h"
#include "core.h"

#define SLOT_BITS 14
#define SLOTS BIT(SLOT_BITS)
#define MOST_REGIONS (SLOTS / 2)

struct count {
	u64 root;
	u32 region;
	u32 samples;
};

/* Open addressing. A round visits only the slots that @used lists. */
struct table {
	unsigned int nr;
	u16 used[MOST_REGIONS];
	struct count slots[SLOTS];
};

/* What a policy's counts of walks come from: 0 for the PCC, 1 for PEBS, or 2 for IBS. */
static u64 sampler;
PCC_TUNABLE(sampler, PCC_SAMPLE_NOTHING, PCC_SAMPLE_OPERATIONS);

/* The misses or the instructions from one sample to the next. */
static u64 sampler_period = U32_MAX;
PCC_TUNABLE(sampler_period, 1, U32_MAX);

/* The records that make the sampler interrupt. */
static u64 sampler_records = 1;
PCC_TUNABLE(sampler_records, 1, PCC_MAX_SAMPLES);

/* Samples of a region that did not fit in the table. */
PCC_COUNTER(samples_dropped);

/* The lock guards @filling. The other table belongs to the round. */
static DEFINE_RAW_SPINLOCK(table_lock);
static struct table *filling, *spare;

static void count_sample(const struct pcc_sample *sample)
{
	u32 region = sample->address >> PMD_SHIFT;
	unsigned int slot = hash_64(sample->root + region, SLOT_BITS);
	struct count *count;

	/* A record with no root is of an instruction that made no walk. */
	if (!sample->root || sample->address >= TASK_SIZE_MAX)
		return;
	for (; (count = &filling->slots[slot])->samples; slot = (slot + 1) % SLOTS) {
		if (count->root == sample->root && count->region == region) {
			count->samples++;
			return;
		}
	}
	if (filling->nr == MOST_REGIONS) {
		pcc_count(&samples_dropped);
		return;
	}
	*count = (struct count) { sample->root, region, 1 };
	filling->used[filling->nr++] = slot;
}

static void count_samples(void)
{
	unsigned int interrupted = current->pcc_activity;

	pcc_activity(PCC_ACTIVITY_SCAN);
	scoped_guard(raw_spinlock, &table_lock)
		pcc_read_samples(count_sample);
	pcc_activity(interrupted);
}

static void count_own_samples(void *unused)
{
	count_samples();
}

bool pcc_uses_samples(void)
{
	return READ_ONCE(sampler) != PCC_SAMPLE_NOTHING;
}

int pcc_start_sampling(void)
{
	if (!filling) {
		filling = kvcalloc(2, sizeof(*filling), GFP_KERNEL);
		if (!filling)
			return -ENOMEM;
		spare = filling + 1;
	}
	return pcc_sampler_start(sampler, sampler_period, sampler_records, count_samples);
}

/* A record does not say how large its page was. */
static bool is_huge(struct mm_struct *mm, unsigned long addr)
{
	pmd_t *pmd;
	bool huge;

	mmap_read_lock(mm);
	pmd = pcc_has_exited(mm) ? NULL : mm_find_pmd(mm, addr);
	huge = pmd && pmd_trans_huge(pmdp_get_lockless(pmd));
	mmap_read_unlock(mm);
	return huge;
}

/* Adds every region that has been sampled since the last round to @round. */
void pcc_take_samples(struct pcc_round *round)
{
	if (!filling)
		return;
	pcc_activity(PCC_ACTIVITY_SCAN);
	on_each_cpu(count_own_samples, NULL, true);
	scoped_guard(raw_spinlock_irq, &table_lock)
		swap(filling, spare);
	while (spare->nr) {
		struct count *count = &spare->slots[spare->used[--spare->nr]];
		struct pcc_candidate c = {
			.process = pcc_find_process(round, count->root),
			.addr = (unsigned long)count->region << PMD_SHIFT,
			.score = count->samples * sampler_period,
		};

		count->samples = 0;
		if (!c.process)
			continue;
		c.huge = is_huge(c.process->mm, c.addr);
		pcc_list_add(c.huge ? &round->huge : &round->small, c);
	}
	pcc_activity(PCC_ACTIVITY_POLICY);
}
