// SPDX-License-Identifier: GPL-2.0
/*
 * Gives huge pages at once to memory that is densely used, and elsewhere when their
 * walks will repay them. It swaps huge pages for better regions. This is the policy
 * that we recommend.
 *
 * Its faults are dense ones, which ops/dense.c describes. They leave to the rounds
 * what is sparse, what found no free block, and everything under a budget.
 *
 * Nothing says how long a region will stay hot, so this is the rent-or-buy problem,
 * and waiting until the rent equals the price loses at most that price. A
 * sequential scan makes only 512 walks in a region, so it never pays enough. A dump
 * shows mostly the latest walks, and so can credit a region with walks that others
 * made. A region must therefore also be hot in several rounds.
 *
 * The PCC cannot see how much a huge page is used. Each is valued at the rate of
 * walks that it had as 4KB pages, or at nothing if a scan of accessed bits finds
 * that it went untouched for a whole interval.
 */
#include "policy.h"

/* A region must be this many times as hot as the huge page that it replaces. */
#define CLEARLY_BETTER 2
/* A region that no dump has shown to be hot for so many rounds starts afresh. */
#define MEMORY_ROUNDS 64
#define UNKNOWN_RATE (U64_MAX / CLEARLY_BETTER)
/* A promotion in place costs about one part in so many of a copy, apart from its zeroing. */
#define IN_PLACE_PARTS 6
/* A round with more candidates than this, and none to promote, costs too much to repeat soon. */
#define LONG_LIST 32
/* A region that was too sparse to promote must make so many paybacks before the next try. */
#define SPARSE_PAYBACKS 4

/*
 * What a region's memo holds. WALKS is signed. RATE is a moving average of its
 * walks in a hot round of the usual length.
 */
enum { WALKS, HOT_ROUNDS, RATE };

/* In how many rounds a region must have been hot before pcc-adaptive promotes it. */
PCC_SETTING(adaptive_persistence, "adaptive.persistence", 3, .unit = "rounds", .min = 1,
	    .max = 1000);

/*
 * The fewest walks in a round that make a region hot. The default is twice the
 * walks of one pass over its 4KB pages.
 */
PCC_SETTING(adaptive_min_walks, "adaptive.min_walks", 1024, .unit = "walks", .min = 1,
	    .max = 1ULL << 48);

/*
 * The walks that cost as much as a promotion that copies. A region is promoted once
 * it has made so many, or fewer in a reservation. By default that copy is 1.6M cycles,
 * and a walk is 25.
 */
PCC_SETTING(adaptive_payback_walks, "adaptive.payback_walks", 65000, .unit = "walks",
	    .max = 1ULL << 48);

/* The time between rounds. */
PCC_SETTING(adaptive_ticks, "adaptive.ticks", 5, .unit = "ticks", .min = 1, .max = 30,
	    .on_paper_schedule = 1);

/* A candidate has found no room, so there is no use in trying before the next scan. */
static bool full;
/* Huge pages are worth scanning only where some may have to give way. */
static bool contended;
/* Some hot region may soon earn its promotion. */
static bool hopeful;
/* A round is so many times later than usual. */
static unsigned int delay = 1;
/* The ticks before this round, before the next, and since huge pages were last scanned. */
static unsigned int last_ticks, next_ticks, ticks_since_scan;

static unsigned int adaptive_period(u64 round)
{
	last_ticks = next_ticks;
	next_ticks = min_t(u64, delay * adaptive_ticks, PCC_TICKS_PER_INTERVAL);
	return next_ticks;
}

/*
 * A PCC loses a region's count when it evicts the region. With more hot regions
 * than entries, that is most walks, so those that remain listed share them.
 */
static void share_lost_walks(struct pcc_round *round, struct pcc_process *p)
{
	u64 counted = 0, listed = 0;
	struct pcc_candidate *c;

	pcc_for_each(c, &round->small) {
		counted += c->process == p ? c->score : 0;
		listed += c->process == p;
	}
	pcc_for_each(c, &round->huge) {
		counted += c->process == p ? c->score : 0;
		listed += c->process == p;
	}
	if (counted >= p->usage.walks)
		return;
	pcc_for_each(c, &round->small)
		if (c->process == p)
			c->score += (p->usage.walks - counted) / listed;
}

/* Zeroing a page is taken to cost half as much as copying it. */
static u64 price(const struct pcc_candidate *c)
{
	unsigned int used = pcc_reserved_pages(c);

	if (!used)
		return adaptive_payback_walks;
	return adaptive_payback_walks / IN_PLACE_PARTS +
	       adaptive_payback_walks * (HPAGE_PMD_NR - used) / (2 * HPAGE_PMD_NR);
}

/* Records this round's walks, and changes the candidate's score to its rate. */
static bool has_earned_promotion(struct pcc_round *round, struct pcc_candidate *c)
{
	struct pcc_memo *memo = c->score >= adaptive_min_walks ? pcc_memo(round, c) : NULL;
	u64 *value;

	if (!memo)
		return false;
	value = memo->value;
	value[WALKS] += c->score;
	hopeful |= !full && (s64)value[WALKS] > 0;
	c->score = c->score * adaptive_ticks / last_ticks;
	value[RATE] = value[HOT_ROUNDS]++ ? (3 * value[RATE] + c->score) / 4 : c->score;
	c->score = value[RATE];
	return !full && value[HOT_ROUNDS] >= adaptive_persistence &&
	       (s64)value[WALKS] >= (s64)(adaptive_payback_walks / IN_PLACE_PARTS) &&
	       value[WALKS] >= price(c);
}

static void value_huge_page(struct pcc_round *round, struct pcc_candidate page,
			    struct pcc_usage usage)
{
	struct pcc_memo *memo = pcc_memo(round, &page);

	if (!memo)
		return;
	/* If it is ever split, it must earn its promotion again. */
	memo->value[WALKS] = 0;
	memo->value[HOT_ROUNDS] = 0;
	page.score = usage.accessed ? memo->value[RATE] ?: UNKNOWN_RATE : 0;
	pcc_list_add(&round->huge, page);
}

static void rank_huge_pages(struct pcc_round *round)
{
	struct pcc_process *p;

	pcc_for_each_process(p, round)
		contended |= !pcc_budget_covers(p->mm);
	if (!contended || !pcc_huge_bytes())
		return;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_HUGE | PCC_SCAN_CLEAR, value_huge_page);
	pcc_rank(round, &round->huge, PCC_HIGHEST_SCORE);
}

static bool demote_worst(struct pcc_round *round, const struct pcc_candidate *c)
{
	while (round->huge.nr) {
		const struct pcc_candidate *worst = &round->huge.items[round->huge.nr - 1];

		if (worst->score * CLEARLY_BETTER >= c->score ||
		    (worst->score && worst->process->biased > c->process->biased))
			break;
		round->huge.nr--;
		if (pcc_give_way(worst, worst->score ? "walks" : "cold") == PCC_DONE)
			return true;
	}
	return false;
}

/* Emptying a block costs about as much again as the copy, so that must be earned too. */
static bool make_room(struct pcc_round *round, const struct pcc_candidate *c)
{
	struct pcc_memo *memo = pcc_memo(round, c);
	bool made;

	contended = true;
	if (!pcc_budget_has_room())
		made = demote_worst(round, c);
	else if (memo && memo->value[WALKS] >= 2 * adaptive_payback_walks)
		made = demote_worst(round, c) || pcc_evacuate_coldest(c);
	else
		return false;
	full = !made;
	return made;
}

static void put_off_sparse(struct pcc_round *round)
{
	struct pcc_candidate *c;
	struct pcc_memo *memo;

	pcc_for_each(c, &round->small) {
		memo = c->sparse ? pcc_memo(round, c) : NULL;
		if (memo)
			memo->value[WALKS] = -SPARSE_PAYBACKS * adaptive_payback_walks;
	}
}

static void adaptive_round(struct pcc_round *round)
{
	struct pcc_candidate *c, *kept = round->small.items;
	bool long_list = round->small.nr + round->huge.nr > LONG_LIST;
	struct pcc_process *p;

	pcc_advise_giant(round);
	pcc_for_each_process(p, round)
		share_lost_walks(round, p);
	if (contended && pcc_budget_has_room())
		pcc_note_reserved_walks(round);

	round->huge.nr = 0;
	ticks_since_scan += last_ticks;
	if (!round->number || ticks_since_scan >= PCC_TICKS_PER_INTERVAL) {
		rank_huge_pages(round);
		if (round->number > MEMORY_ROUNDS)
			pcc_forget_before(round->number - MEMORY_ROUNDS);
		full = false;
		ticks_since_scan = 0;
	}

	hopeful = false;
	pcc_for_each(c, &round->small)
		if (has_earned_promotion(round, c))
			*kept++ = *c;
	round->small.nr = kept - round->small.items;
	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, make_room);
	delay = hopeful || !long_list ? 1 : min(delay + 1, PCC_TICKS_PER_INTERVAL);
	put_off_sparse(round);
}

static struct pcc_policy adaptive = {
	.name = "pcc-adaptive",
	.tracks = true,
	.period = adaptive_period,
	.round = adaptive_round,
};
PCC_POLICY(adaptive, .faults = "dense base huge reserve", .starts_with_process = true);
