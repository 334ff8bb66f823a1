// SPDX-License-Identifier: GPL-2.0
/* KUnit tests of the dump parser and the ranking. */
#include <kunit/test.h>

#include "core/core.h"

#define ROOT_A 0x2000
#define ROOT_B 0x4000
#define REGION(n) ((n) * PMD_SIZE)

struct fixture {
	struct pcc_area area;
	struct pcc_process processes[2];
	struct pcc_round round;
};

static int fixture_init(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->area.signature = PCC_SIGNATURE;
	f->area.version = PCC_ABI_VERSION;
	f->area.sequence = 7;
	f->area.dump.reason = PCC_REASON_TIMER;
	f->area.dump.huge.walks = 1000;
	f->area.dump.huge.weight = 1000;
	f->processes[0].usage.root = ROOT_A;
	f->processes[1].usage.root = ROOT_B;
	f->round.processes = f->processes;
	f->round.nr_processes = 2;
	test->priv = f;
	return 0;
}

static void fixture_exit(struct kunit *test)
{
	struct fixture *f = test->priv;

	kvfree(f->round.small.items);
	kvfree(f->round.huge.items);
	kvfree(f->round.giant.items);
}

static struct pcc_entry *add(struct fixture *f, u64 root, int region, u32 count)
{
	struct pcc_entry *e = &f->area.dump.entries[f->area.dump.huge.entries++];

	*e = (struct pcc_entry) { root, REGION(region), count };
	return e;
}

static void parse_dump(struct fixture *f)
{
	pcc_parse_dump(&f->area.dump, &f->round);
	f->area.dump.huge.entries = 0;
}

/* @regions lists the expected region numbers, one digit each. */
static void expect_order(struct kunit *test, enum pcc_order order, const char *regions)
{
	struct fixture *f = test->priv;
	char got[16] = {};
	unsigned int i;

	pcc_list_merge(&f->round.small);
	pcc_rank(&f->round, &f->round.small, order);
	for (i = 0; i < f->round.small.nr; i++)
		got[i] = '0' + f->round.small.items[i].addr / PMD_SIZE;
	KUNIT_EXPECT_STREQ(test, got, regions);
}

static void two_processes(struct fixture *f)
{
	add(f, ROOT_A, 1, 90);
	add(f, ROOT_A, 2, 80);
	add(f, ROOT_A, 3, 70);
	add(f, ROOT_B, 4, 20);
	add(f, ROOT_B, 5, 10);
	parse_dump(f);
}

static void stale_dump_is_dropped(struct kunit *test)
{
	struct fixture *f = test->priv;

	KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 7), PCC_DUMP_GOOD);
	KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 8), PCC_DUMP_STALE);
}

static void oversized_dump_is_dropped(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 *sizes[] = {
		&f->area.dump.huge.entries, &f->area.dump.giant.entries,
		&f->area.dump.nr_spaces,
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		*sizes[i] = PCC_MAX_ENTRIES + 1;
		KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 7), PCC_DUMP_OVERSIZED);
		*sizes[i] = 0;
	}
}

static void corrupt_dump_is_dropped(struct kunit *test)
{
	static const struct pcc_entry bad[] = {
		{ ROOT_A, REGION(1) + PAGE_SIZE },
		{ ROOT_A, 0xffff888000000000 },
		{ ROOT_A + 8, REGION(1) },
		{ ROOT_A, REGION(1), 1001 },
		{ ROOT_A, REGION(1), 1, 2 },
	};
	struct fixture *f = test->priv;
	struct pcc_entry *e = add(f, ROOT_A, 1, 1), good = *e;
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		*e = bad[i];
		KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 7), PCC_DUMP_CORRUPT);
	}
	*e = good;
	KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 7), PCC_DUMP_GOOD);
	f->area.signature++;
	KUNIT_EXPECT_EQ(test, pcc_check_dump(&f->area, 7), PCC_DUMP_CORRUPT);
}

static void entries_are_sorted_by_kind(struct kunit *test)
{
	struct fixture *f = test->priv;

	add(f, ROOT_A, 1, 5);
	add(f, ROOT_A, 2, 4)->flags = PCC_ENTRY_HUGE;
	add(f, 0x6000, 3, 3);
	f->area.dump.entries[3] = (struct pcc_entry) { ROOT_B, PUD_SIZE };
	f->area.dump.giant.entries = 1;
	KUNIT_EXPECT_EQ(test, pcc_parse_dump(&f->area.dump, &f->round), 1);
	KUNIT_EXPECT_EQ(test, f->round.small.nr, 1);
	KUNIT_EXPECT_EQ(test, f->round.huge.nr, 1);
	KUNIT_ASSERT_EQ(test, f->round.giant.nr, 1);
	KUNIT_EXPECT_PTR_EQ(test, f->round.giant.items[0].process, &f->processes[1]);
}

static void halved_counts_are_normalised(struct kunit *test)
{
	struct fixture *f = test->priv;

	add(f, ROOT_A, 1, 200);
	parse_dump(f);
	/* A quarter of a busy core's walks is more than a fifth of a quiet core's. */
	f->area.dump.huge = (struct pcc_table) { .walks = 100000, .weight = 400 };
	add(f, ROOT_A, 2, 100);
	parse_dump(f);
	expect_order(test, PCC_HIGHEST_SCORE, "21");
	KUNIT_EXPECT_EQ(test, f->round.small.items[0].score, 25000);
}

static void cores_add_up(struct kunit *test)
{
	struct fixture *f = test->priv;

	add(f, ROOT_A, 1, 50);
	add(f, ROOT_A, 2, 30);
	parse_dump(f);
	add(f, ROOT_A, 2, 30);
	parse_dump(f);
	expect_order(test, PCC_HIGHEST_SCORE, "21");
}

static void highest_frequency_ignores_owners(struct kunit *test)
{
	two_processes(test->priv);
	expect_order(test, PCC_HIGHEST_SCORE, "12345");
}

static void processes_take_turns(struct kunit *test)
{
	struct fixture *f = test->priv;

	two_processes(f);
	expect_order(test, PCC_ROUND_ROBIN, "14253");
	f->round.number++;
	expect_order(test, PCC_ROUND_ROBIN, "41523");
}

static void cores_take_turns(struct kunit *test)
{
	struct fixture *f = test->priv;

	add(f, ROOT_A, 1, 90);
	add(f, ROOT_A, 2, 80);
	parse_dump(f);
	add(f, ROOT_A, 3, 9);
	add(f, ROOT_A, 4, 8);
	parse_dump(f);
	expect_order(test, PCC_ROUND_ROBIN, "1324");
}

static void bias_comes_first(struct kunit *test)
{
	struct fixture *f = test->priv;

	two_processes(f);
	f->processes[1].biased = true;
	expect_order(test, PCC_HIGHEST_SCORE, "45123");
	expect_order(test, PCC_ROUND_ROBIN, "45123");
}

static struct kunit_case cases[] = {
	KUNIT_CASE(stale_dump_is_dropped),
	KUNIT_CASE(oversized_dump_is_dropped),
	KUNIT_CASE(corrupt_dump_is_dropped),
	KUNIT_CASE(entries_are_sorted_by_kind),
	KUNIT_CASE(halved_counts_are_normalised),
	KUNIT_CASE(cores_add_up),
	KUNIT_CASE(highest_frequency_ignores_owners),
	KUNIT_CASE(processes_take_turns),
	KUNIT_CASE(cores_take_turns),
	KUNIT_CASE(bias_comes_first),
	{}
};

static struct kunit_suite suite = {
	.name = "pcc",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};
kunit_test_suite(suite);
