// SPDX-License-Identifier: GPL-2.0
/*
 * Prudence (Prasad and Gopinath, ASPLOS 2016) for SLUB, which the kernel option
 * pcc.prudence turns on.
 *
 * An object that RCU protects is freed by a callback, some time after its grace
 * period has ended. Until then its cache takes new slabs, which are unmovable.
 * Here dentries, tmpfs inodes and VMAs wait in queues that the slab allocator
 * can see. Before one of their caches takes a new slab, it frees some of the
 * objects that are ripe, which means that their grace period has ended. A ripe
 * object that nothing has asked for by the next grace period is freed anyway.
 *
 * Left out: the original also steers allocations away from slabs that its
 * waiting objects are about to empty.
 */
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/pcc/alloc.h>
#include <linux/slab.h>

#include "../../slab.h"
#include "core/core.h"

/* The most objects to free in place of one new slab, which holds about so many. */
#define REUSE_BATCH 32

/*
 * The objects are linked through their own rcu_heads, and are numbered in order
 * of arrival. All before @freed have left, all before @stale have been ripe for
 * a grace period, and all before @ripe are ripe. Each of @waits is a later
 * grace period, with the end of the objects that it will ripen.
 */
struct latent_queue {
	spinlock_t lock;	/* guards all the rest */
	struct kmem_cache *cache;
	struct rcu_head *first, *last;
	u64 freed, stale, ripe;
	struct {
		unsigned long cookie;
		u64 end;
	} waits[NUM_ACTIVE_RCU_POLL_OLDSTATE];
	struct rcu_head sweep;
	bool sweeping;
};

DEFINE_STATIC_KEY_FALSE(pcc_prudence);
static DEFINE_PER_CPU(struct latent_queue, queues[PCC_LATENT_KINDS]);
static bool wanted __initdata;

/* Slabs that any cache took, with Prudence on or off. */
PCC_COUNTER(new_slabs);
/* Times that a cache freed waiting objects in place of taking a slab. */
PCC_COUNTER(latent_reuses);

static void ripen(struct latent_queue *q)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(q->waits); i++)
		if (q->waits[i].end > q->ripe && poll_state_synchronize_rcu(q->waits[i].cookie))
			q->ripe = q->waits[i].end;
}

/* Frees up to @most of the ripe objects, or of the stale ones. Returns whether it freed any. */
static bool free_ripe(struct latent_queue *q, u64 most, bool only_stale)
{
	struct rcu_head *head, *next;
	u64 i, count;

	/* This lets pcc_flush_latent() wait for objects that have left the queue. */
	guard(rcu)();
	scoped_guard(spinlock_irqsave, &q->lock) {
		ripen(q);
		count = min(most, max(only_stale ? q->stale : q->ripe, q->freed) - q->freed);
		q->freed += count;
		head = q->first;
		for (i = 0; i < count; i++)
			q->first = q->first->next;
	}
	for (i = 0; i < count; i++, head = next) {
		next = head->next;
		head->func(head);
	}
	return count;
}

/* Runs once a grace period while the queue holds anything, which also keeps them coming. */
static void sweep(struct rcu_head *head)
{
	struct latent_queue *q = container_of(head, struct latent_queue, sweep);
	bool again;

	free_ripe(q, U64_MAX, true);
	scoped_guard(spinlock_irqsave, &q->lock) {
		q->stale = q->ripe;
		again = q->first;
		q->sweeping = again;
	}
	if (again)
		call_rcu(&q->sweep, sweep);
}

/* As call_rcu(), for a @release that does nothing but free memory. */
void pcc_add_latent(enum pcc_latent_kind kind, struct rcu_head *head, rcu_callback_t release)
{
	struct latent_queue *q = raw_cpu_ptr(&queues[kind]);
	unsigned long cookie;
	bool was_sweeping;

	/* Each file system has a cache of its own for inodes, and a queue serves one cache. */
	if (kind == PCC_LATENT_INODE &&
	    container_of(head, struct inode, i_rcu)->i_sb->s_magic != TMPFS_MAGIC) {
		call_rcu(head, release);
		return;
	}
	*head = (struct rcu_head) { .func = release };
	scoped_guard(spinlock_irqsave, &q->lock) {
		cookie = get_state_synchronize_rcu();
		if (!same_state_synchronize_rcu(cookie, q->waits[1].cookie)) {
			ripen(q);
			q->waits[0] = q->waits[1];
			q->waits[1].cookie = cookie;
		}
		q->waits[1].end++;
		*(q->first ? &q->last->next : &q->first) = head;
		q->last = head;
		WRITE_ONCE(q->cache, virt_to_slab(head)->slab_cache);
		was_sweeping = q->sweeping;
		q->sweeping = true;
	}
	if (!was_sweeping)
		call_rcu(&q->sweep, sweep);
}

/* @cache is about to take a new slab. Returns whether it should look in its own slabs again. */
bool pcc_reuse_latent(struct kmem_cache *cache)
{
	int kind;

	for (kind = 0; static_branch_unlikely(&pcc_prudence) && kind < PCC_LATENT_KINDS; kind++) {
		struct latent_queue *q = raw_cpu_ptr(&queues[kind]);

		if (READ_ONCE(q->cache) == cache && free_ripe(q, REUSE_BATCH, false)) {
			pcc_count(&latent_reuses);
			return true;
		}
	}
	pcc_count(&new_slabs);
	return false;
}

/* A caller of rcu_barrier() may go on to destroy what the waiting objects' callbacks need. */
void pcc_flush_latent(void)
{
	int cpu, kind;

	if (!static_branch_unlikely(&pcc_prudence))
		return;
	/* A polled cookie can miss one grace period that overlaps another, but not two. */
	synchronize_rcu();
	synchronize_rcu();
	for_each_possible_cpu(cpu)
		for (kind = 0; kind < PCC_LATENT_KINDS; kind++)
			free_ripe(per_cpu_ptr(&queues[kind], cpu), U64_MAX, false);
	synchronize_rcu();
}

static int __init ask_for(char *unused)
{
	wanted = true;
	return 0;
}
early_param("pcc.prudence", ask_for);

static int __init pcc_latent_init(void)
{
	int cpu, kind;

	if (!wanted)
		return 0;
	for_each_possible_cpu(cpu)
		for (kind = 0; kind < PCC_LATENT_KINDS; kind++)
			spin_lock_init(&per_cpu_ptr(&queues[kind], cpu)->lock);
	static_branch_enable(&pcc_prudence);
	return 0;
}
core_initcall(pcc_latent_init);
