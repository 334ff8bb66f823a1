// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes a region when its walks will repay the copy, and swaps huge pages for
 * better regions. This is the form of `pcc` that we recommend.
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

/* What a region's memo holds. RATE is a moving average of its walks in a hot round. */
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
 * The walks that cost as much as a promotion. A region is promoted once it has
 * made so many. By default a promotion is 1.6M cycles, and a walk is 25.
 */
PCC_SETTING(adaptive_payback_walks, "adaptive.payback_walks", 65000, .unit = "walks",
	    .max = 1ULL << 48);

/* The time between rounds. */
PCC_SETTING(adaptive_ticks, "adaptive.ticks", 5, .unit = "ticks", .min = 1, .max = 30,
	    .on_paper_schedule = 1);

/* A candidate has found no room, so there is no use in trying before the next scan. */
static bool full;

static unsigned int adaptive_period(u64 round)
{
	return adaptive_ticks;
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

/* Records this round's walks, and changes the candidate's score to its rate. */
static bool has_earned_promotion(struct pcc_round *round, struct pcc_candidate *c)
{
	struct pcc_memo *memo = c->score >= adaptive_min_walks ? pcc_memo(round, c) : NULL;
	u64 *value;

	if (!memo)
		return false;
	value = memo->value;
	value[WALKS] += c->score;
	value[RATE] = value[HOT_ROUNDS]++ ? (3 * value[RATE] + c->score) / 4 : c->score;
	c->score = value[RATE];
	return value[HOT_ROUNDS] >= adaptive_persistence &&
	       value[WALKS] >= adaptive_payback_walks;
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

	/* Scans would be a third of the cost to a program that earns no promotion. */
	if (!pcc_huge_bytes())
		return;
	pcc_for_each_process(p, round)
		pcc_scan(round, p, PCC_SCAN_HUGE | PCC_SCAN_CLEAR, value_huge_page);
	pcc_rank(round, &round->huge, PCC_HIGHEST_SCORE);
}

/* Moving the pages out is most of a demotion's cost, and only a lack of memory calls for it. */
static enum pcc_result demote(const struct pcc_candidate *victim, const char *why)
{
	if (!pcc_reserve())
		return pcc_split(victim, why);
	pcc_unreserve();
	return pcc_demote(victim, why);
}

static bool demote_worst(struct pcc_round *round, const struct pcc_candidate *c)
{
	while (round->huge.nr) {
		const struct pcc_candidate *worst = &round->huge.items[round->huge.nr - 1];

		if (worst->score * CLEARLY_BETTER >= c->score ||
		    (worst->score && worst->process->biased > c->process->biased))
			break;
		round->huge.nr--;
		if (demote(worst, worst->score ? "walks" : "cold") == PCC_DONE)
			return true;
	}
	full = true;
	return false;
}

static void adaptive_round(struct pcc_round *round)
{
	struct pcc_candidate *c, *kept = round->small.items;
	struct pcc_process *p;

	pcc_advise_giant(round);
	pcc_for_each_process(p, round)
		share_lost_walks(round, p);
	pcc_for_each(c, &round->small)
		if (has_earned_promotion(round, c))
			*kept++ = *c;
	round->small.nr = kept - round->small.items;

	round->huge.nr = 0;
	if (round->number % DIV_ROUND_UP(PCC_TICKS_PER_INTERVAL, adaptive_ticks) == 0) {
		rank_huge_pages(round);
		if (round->number > MEMORY_ROUNDS)
			pcc_forget_before(round->number - MEMORY_ROUNDS);
		full = false;
	}
	if (full)
		return;
	pcc_rank(round, &round->small, promotion_policy);
	pcc_promote_best(round, regions_to_promote, demote_worst);
}

static struct pcc_policy adaptive = {
	.name = "pcc-adaptive",
	.tracks = true,
	.period = adaptive_period,
	.round = adaptive_round,
};
PCC_POLICY(adaptive, .starts_with_process = true);
