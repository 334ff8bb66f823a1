// Tests one core's miss path, from the TLB lookup to the PCC.

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

struct Translation : testing::Test, TestCore
{
};

} // namespace

TEST_F(Translation, EndsAtLeavesOfEachSize)
{
    tables.map(page4k, 9 * page4k, PageSize::Base);
    tables.map(page2m, 7 * page2m, PageSize::Huge);
    tables.map(page1g, 5 * page1g, PageSize::Giant);
    EXPECT_EQ(physical(page4k + 8), 9 * page4k + 8);
    EXPECT_EQ(physical(page2m + 0x12345), 7 * page2m + 0x12345);
    EXPECT_EQ(physical(page1g + 0x1234567), 5 * page1g + 0x1234567);
    EXPECT_EQ(core.counters[Counters::Walks], 3U);
    EXPECT_EQ(core.counters[Counters::HugeWalks], 1U);
    EXPECT_EQ(core.counters[Counters::GiantWalks], 1U);
}

TEST_F(Translation, WalkCachesSkipLevelsUntilAnInvlpg)
{
    for (const uint64_t address : {uint64_t{0}, page4k, page2m, page1g})
        tables.map(address, 0, PageSize::Base);
    const auto loads = [&](uint64_t address) {
        core.counters = {};
        touch(address);
        return core.counters[Counters::WalkLoads];
    };
    EXPECT_EQ(loads(0), 4U);
    EXPECT_EQ(loads(page4k), 1U);
    EXPECT_EQ(loads(page2m), 2U);
    EXPECT_EQ(loads(page1g), 3U);
    core.invlpg(VirtAddr{0});
    EXPECT_EQ(loads(0), 4U);
}

TEST_F(Translation, ALoadSetsAccessedBitsAtEveryLevel)
{
    tables.map(0, 0, PageSize::Base);
    touch(0);
    for (int level = 0; level <= rootLevel; level++) {
        EXPECT_EQ(tables.entry(0, level) & (pte::accessed | pte::dirty),
                  pte::accessed);
    }
}

TEST_F(Translation, AStoreToACleanEntryWalksAgainButIsNoMiss)
{
    tables.map(0, 0, PageSize::Base);
    touch(0);
    touch(0, Kind::Store);
    touch(0, Kind::Store);
    EXPECT_TRUE(tables.entry(0, 0) & pte::dirty);
    EXPECT_EQ(core.counters[Counters::Walks], 1U);
    EXPECT_EQ(core.counters[Counters::DirtyWalks], 1U);
}

TEST_F(Translation, AWaitingStoreMergesOnceAndThenWalksForTheDirtyBit)
{
    tables.map(0, 0, PageSize::Base);
    Lookup store{{VirtAddr{0}, Kind::Store}};
    EXPECT_FALSE(core.lookupL1(store));
    touch(0);
    EXPECT_FALSE(core.lookupAgain(store, 1));
    EXPECT_FALSE(core.lookupL2(store));
    EXPECT_FALSE(core.lookupAgain(store, 2));
    EXPECT_TRUE(store.foundEntry);
    EXPECT_EQ(core.counters[Counters::MergedMisses], 1U);
    EXPECT_EQ(core.counters[Counters::L2Hits], 0U);
}

TEST_F(Translation, ARefusedStoreLeavesThePageClean)
{
    tables.map(0, 0, PageSize::Base, pte::present | pte::user);
    EXPECT_EQ(touch(0, Kind::Store).fault, Fault::Protection);
    EXPECT_FALSE(tables.entry(0, 0) & pte::dirty);
}

TEST_F(Translation, NoExecuteFromAnUpperLevelHoldsOnATlbHit)
{
    tables.map(0, 0, PageSize::Base);
    tables.entry(0, 2) |= pte::noExecute;
    touch(0);
    const Core::Outcome fetched = touch(0, Kind::Fetch);
    EXPECT_FALSE(fetched.walked);
    EXPECT_EQ(fetched.fault, Fault::Protection);
}

TEST_F(Translation, FaultsNameTheirCause)
{
    tables.map(page4k, 0, PageSize::Base, pte::present);
    tables.map(page2m, 2 * page4k, PageSize::Huge);
    EXPECT_EQ(touch(0).fault, Fault::NotPresent);
    EXPECT_EQ(touch(page4k).fault, Fault::Protection);
    EXPECT_EQ(touch(page4k, Kind::Load, false).fault, Fault::None);
    EXPECT_EQ(touch(page2m).fault, Fault::Reserved);
}

TEST_F(Translation, AnEntryThatChangesUnderAnUpdateIsReadAgain)
{
    tables.map(0, page4k, PageSize::Base);
    Walk walk({}, {testRoot}, nullptr);
    while (walk.level() || walk.need() == Walk::Need::Read) {
        walk.provide(walk.need() == Walk::Need::Read ? *tables.read(walk)
                                                     : tables.update(walk));
    }
    tables.entry(0, 0) = 0;
    complete(walk, tables);
    EXPECT_EQ(walk.fault(), Fault::NotPresent);
    EXPECT_EQ(tables.entry(0, 0), 0U);
}

TEST_F(Translation, TheColdFilterSkipsARegionsFirstWalk)
{
    for (uint64_t page = 0; page < 3; page++)
        tables.map(page * page4k, 0, PageSize::Base);
    touch(0);
    EXPECT_TRUE(drained(pcc).empty());
    touch(page4k);
    touch(2 * page4k);
    EXPECT_EQ(drained(pcc).at(0).count, 1U);
}

TEST_F(Translation, InvlpgRemovesThePccEntryAndAPageFaultDoesNot)
{
    tables.map(0, 0, PageSize::Base);
    tables.entry(0, 1) |= pte::accessed;
    touch(0);
    core.pageFault(VirtAddr{0});
    EXPECT_EQ(drained(pcc).size(), 1U);
    touch(0);
    core.invlpg(VirtAddr{5 * page4k});
    EXPECT_TRUE(drained(pcc).empty());
}

TEST_F(Translation, FollowsTablesThatChangeAtRandom)
{
    std::mt19937_64 rng(1);
    std::map<uint64_t, uint64_t> frames; // by 2MB region
    for (int step = 0; step < 20000; step++) {
        const uint64_t region = rng() % 48 * 67 * page2m;
        if (!frames.count(region) || rng() % 50 == 0) {
            const uint64_t frame = frames[region] = rng() % 4096 * page2m;
            tables.entry(region, 1) = 0;
            if (rng() % 2)
                tables.map(region, frame, PageSize::Huge);
            else
                for (uint64_t at = 0; at < 8 * page4k; at += page4k)
                    tables.map(region + at, frame + at, PageSize::Base);
            for (uint64_t at = 0; at < 8 * page4k; at += page4k)
                core.invlpg(VirtAddr{region + at});
        }
        const uint64_t offset = rng() % (8 * page4k);
        ASSERT_EQ(physical(region + offset), frames[region] + offset) << step;
    }
    EXPECT_EQ(core.counters[Counters::L1Misses],
              core.counters[Counters::L2Hits] +
                  core.counters[Counters::Walks]);
}

TEST_F(Translation, ADumpGivesNoCyclesIfAWalkWasNotTimed)
{
    dump.writeMsr(PCC_MSR_AREA, page2m);
    dump.writeMsr(PCC_MSR_DUMP, 1);
    tables.map(page4k, page4k, PageSize::Base);
    touch(page4k);
    core.counters[Counters::Instructions] = 10;
    core.counters[Counters::UserCycles] = 30;
    pcc_space space{};
    std::memcpy(&space, &core.takeDump()[0].bytes[offsetof(pcc_dump, spaces)],
                sizeof(space));
    EXPECT_EQ(std::tie(space.instructions, space.walks, space.cycles),
              std::make_tuple(10U, 1U, 0U));
}
