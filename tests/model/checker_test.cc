// Tests that the checker tells a legally stale TLB hit from a wrong one.

#include "model/sim/tlb_checker.hh"

#include <gtest/gtest.h>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

using Verdict = TlbChecker::Verdict;

/** A core has walked to a page, and then the page has been moved. */
struct Staleness : testing::Test
{
    Staleness()
    {
        tables.map(0, 9 * page4k, PageSize::Base,
                   FakeTables::open | pte::accessed);
        Walk walk({}, {testRoot}, nullptr);
        while (walk.need() != Walk::Need::Nothing) {
            const uint64_t value = walk.need() == Walk::Need::Read
                                       ? *tables.read(walk)
                                       : tables.update(walk);
            checker.recordRead({}, walk.level(), walk.entryAddress(), value,
                               testRoot, checker.now());
            walk.provide(value);
        }
        held = walk.mapping();
        EXPECT_EQ(judge(), Verdict::Current);
        tables.map(0, 5 * page4k, PageSize::Base);
    }

    Verdict
    judge()
    {
        return checker.judge({}, held, testRoot, [this](PhysAddr address) {
            return tables.words[raw(address)];
        });
    }

    FakeTables tables;
    TlbChecker checker;
    Mapping held;
};

} // namespace

TEST_F(Staleness, IsAllowedUntilThePageIsInvalidated)
{
    checker.invlpg(VirtAddr{page4k});
    EXPECT_EQ(judge(), Verdict::Stale);
    checker.invlpg({});
    EXPECT_EQ(judge(), Verdict::Wrong);
}

TEST_F(Staleness, EndsWithAFlush)
{
    checker.flush(false);
    EXPECT_EQ(judge(), Verdict::Wrong);
}

TEST_F(Staleness, BelongsToOnePcid)
{
    checker.setPcid(2);
    EXPECT_EQ(judge(), Verdict::Wrong);
    checker.flush(false);
    checker.invlpg({});
    checker.setPcid(0);
    EXPECT_EQ(judge(), Verdict::Stale);
    checker.setPcid(2);
    checker.flush(true);
    checker.setPcid(0);
    EXPECT_EQ(judge(), Verdict::Wrong);
}

TEST_F(Staleness, DoesNotCoverAFrameThatWasNeverMapped)
{
    held.frame = PhysAddr{77 * page4k};
    EXPECT_EQ(judge(), Verdict::Wrong);
}
