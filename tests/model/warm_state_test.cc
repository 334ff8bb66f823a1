// Tests what a core inherits in a hand-off, and the PCIDs of MMU plug-ins.

#include <gtest/gtest.h>

#include <random>

#include "model/mmu/packed_mapping.hh"
#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

constexpr uint64_t pages = 256;
constexpr PhysAddr otherRoot{0x800000};

/** A third-level TLB with no save(). It counts what it has been shown. */
struct Keeper : MmuPlugin
{
    void
    missed(const Access &access, Mmu &mmu) override
    {
        misses++;
        if (const auto found = kept.find(pageOf(access.address));
            found != kept.end())
            mmu.fill(access.address, found->second);
    }

    void
    walked(const Access &access, const Mapping &mapping, bool, Mmu &) override
    {
        kept[pageOf(access.address)] = mapping;
    }

    void
    invalidate(VirtAddr address) override
    {
        kept.erase(pageOf(address));
    }

    void
    flush() override
    {
        kept.clear();
    }

    Statistics
    statistics() const override
    {
        return {{"misses", misses}};
    }

    static uint64_t
    pageOf(VirtAddr address)
    {
        return pageNumber(address, PageSize::Base);
    }

    std::map<uint64_t, Mapping> kept;
    uint64_t misses = 0;
};

struct SavingKeeper : Keeper
{
    void
    save(State &state) const override
    {
        state.put(misses);
    }

    void
    load(State &state) override
    {
        state.get(misses);
    }
};

/** Takes each page to follow the one before it, once that has been walked. */
struct Extrapolator : Keeper
{
    void
    missed(const Access &access, Mmu &mmu) override
    {
        if (const auto found = kept.find(pageOf(access.address) - 1);
            found != kept.end())
            mmu.fill(access.address, {found->second.frame + page4k});
    }
};

/** Two processes, with PCIDs 1 and 2, that map the same addresses apart. */
struct TwoProcesses : TestCore
{
    explicit TwoProcesses(const CoreConfig &config = smallCore())
        : TestCore(config)
    {
        for (const uint16_t pcid : {2, 1}) {
            for (uint64_t page = 0; page < pages; page++)
                tables.map(page * page4k, frameOf(pcid, page), PageSize::Base);
            if (pcid == 2)
                tables.words[raw(otherRoot)] =
                    std::exchange(tables.entry(0, rootLevel), 0);
        }
        switchTo(1);
    }

    template <class Plugin>
    void
    add(uint64_t history = 1000000)
    {
        core.addPlugin("plugin", std::make_unique<Plugin>());
        core.extension->history.emplace(history);
        core.extension->setPcid(core.paging.pcid);
    }

    static uint64_t
    frameOf(uint16_t pcid, uint64_t page)
    {
        return pcid * page1g + page * page4k;
    }

    void
    switchTo(uint16_t pcid)
    {
        core.setPaging(
            {pcid == 1 ? testRoot : otherRoot, true, true, true, pcid});
    }

    /** Returns how many of those pages it had to walk for. */
    uint64_t
    sweep(uint64_t first, uint64_t end)
    {
        const uint64_t before = core.counters[Counters::Walks];
        for (uint64_t page = first; page < end; page++)
            EXPECT_EQ(physical(page * page4k),
                      frameOf(core.paging.pcid, page));
        return core.counters[Counters::Walks] - before;
    }

    void
    wander(unsigned seed)
    {
        std::mt19937_64 rng(seed);
        for (int step = 0; step < 3000; step++) {
            const uint64_t page = rng() % (rng() % 2 ? 12 : pages);
            if (rng() % 50 == 0)
                switchTo(1 + rng() % 2);
            else if (rng() % 200 == 0)
                core.invlpg(VirtAddr{page * page4k});
            else if (rng() % 1000 == 0)
                core.flush(false);
            else
                sweep(page, page + 1);
        }
    }

    void
    takeOver(TwoProcesses &other)
    {
        State state;
        Archive{state, Archive::Save}(other.core);
        Archive{state, Archive::Load}(core);
        tables = other.tables;
        core.inherit(other.core.warmState(), core.peek);
    }
};

} // namespace

TEST(WarmState, AMappingSurvivesPacking)
{
    const Mapping mapping{PhysAddr{pte::frame},
                          PageSize::Giant,
                          {false, true, false},
                          true,
                          false,
                          true,
                          -9};
    const Mapping back = unpackMapping(packMapping(mapping));
    EXPECT_EQ(back.frame, mapping.frame);
    EXPECT_EQ(back.shift(), 21);
    EXPECT_TRUE(back.rights.user && back.dirty && back.uncacheable);
    EXPECT_FALSE(back.rights.write || back.rights.execute || back.global);
}

TEST(WarmState, ACoreGoesOnExactlyAsTheOneThatItTookOver)
{
    for (const unsigned coalesce : {1, 4}) {
        CoreConfig config = smallCore();
        config.tlbs.back().coalesce = coalesce;
        config.tlbs.back().replacement = "plru";
        TwoProcesses first(config), second(config);
        first.add<Keeper>();
        second.add<Keeper>();
        first.wander(1);
        second.takeOver(first);
        first.wander(2);
        second.wander(2);
        EXPECT_GT(first.core.counters[Counters::PluginHits], 100U);
        EXPECT_EQ(second.core.counters.values, first.core.counters.values);
        EXPECT_EQ(second.core.extension->statistics(),
                  first.core.extension->statistics());
    }
}

TEST(WarmState, AShortHistoryHasTheLatestEntriesAndAllThatWasSaved)
{
    TwoProcesses first, second;
    first.add<SavingKeeper>(200);
    second.add<SavingKeeper>();
    first.sweep(0, 90);
    EXPECT_FALSE(first.core.extension->history->cut());
    first.sweep(90, pages);
    EXPECT_TRUE(first.core.extension->history->cut());
    second.takeOver(first);
    EXPECT_EQ(second.core.extension->statistics().at("misses"), pages);
    // Each page took two calls.
    EXPECT_EQ(second.sweep(pages - 100, pages), 0U);
    EXPECT_EQ(second.sweep(0, 100), 100U);
}

TEST(WarmState, AnEntryThatKeepsHittingOutlivesTheHistoryOfItsWalk)
{
    TwoProcesses first, second;
    first.add<Keeper>(200);
    second.add<Keeper>();
    for (int pass = 0; pass < 10; pass++)
        EXPECT_EQ(first.sweep(0, 80), pass ? 0U : 80U);
    second.takeOver(first);
    EXPECT_EQ(second.sweep(0, 80), 0U);
}

TEST(WarmState, APageThatAFaultMadeWritableDoesNotFaultAgain)
{
    TwoProcesses first, second;
    first.add<Keeper>();
    second.add<Keeper>();
    // By the end, only the plug-in holds the first of these.
    for (const uint64_t page : {0, 99})
        first.tables.entry(page * page4k, 0) &= ~pte::write;
    first.sweep(0, 100);
    for (const uint64_t page : {0, 99})
        first.tables.entry(page * page4k, 0) |= pte::write | pte::dirty;
    second.takeOver(first);
    for (const uint64_t page : {99, 0}) {
        const Core::Outcome outcome = second.touch(page * page4k, Kind::Store);
        EXPECT_EQ(outcome.fault, Fault::None);
        EXPECT_FALSE(outcome.walked);
    }
}

TEST(WarmState, IsRefusedByOtherHardware)
{
    CoreConfig wider = smallCore();
    wider.tlbs.back().geometry.ways = 8;
    TwoProcesses plain, other(wider), extended;
    extended.add<Keeper>();
    EXPECT_THROW(other.takeOver(plain), std::invalid_argument);
    EXPECT_THROW(extended.takeOver(plain), std::invalid_argument);
}

TEST(PluginPcids, ASwitchKeepsEachProcesssEntries)
{
    TwoProcesses test;
    test.add<Keeper>();
    EXPECT_EQ(test.sweep(0, 100), 100U);
    test.switchTo(2);
    EXPECT_EQ(test.sweep(100, 200), 100U);
    test.switchTo(1);
    EXPECT_EQ(test.sweep(0, 100), 0U);
    test.core.flush(false);
    EXPECT_EQ(test.sweep(0, 100), 100U);
    test.switchTo(2);
    EXPECT_EQ(test.sweep(100, 200), 0U);
    test.core.flush(true);
    test.switchTo(1);
    EXPECT_EQ(test.sweep(0, 100), 100U);
}

TEST(PluginPcids, NoProcessHitsOnAnothersEntry)
{
    TwoProcesses test;
    test.add<Keeper>();
    test.sweep(0, 100);
    test.switchTo(2);
    EXPECT_EQ(test.sweep(0, 100), 100U);
    EXPECT_EQ(test.sweep(0, 100), 0U);
}

TEST(PluginPcids, AnEntryWorkedOutFromAnothersIsNotUsed)
{
    TwoProcesses test;
    test.add<Extrapolator>();
    EXPECT_EQ(test.sweep(0, 1), 1U);
    test.switchTo(2);
    EXPECT_EQ(test.sweep(1, 2), 1U);
    EXPECT_EQ(test.sweep(2, 3), 0U);
}
