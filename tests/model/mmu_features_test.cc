// Tests pseudo-LRU, coalescing, MMU plug-ins, and the counts by NUMA node.

#include <gtest/gtest.h>

#include <random>

#include "model/mmu_plugin.hh"
#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

/** A set that keeps the bits of its tree, as the hardware does. */
struct NaiveTree
{
    explicit NaiveTree(size_t ways) : pages(ways, ~0ULL), bits(ways) {}

    bool
    use(uint64_t page)
    {
        const size_t ways = pages.size();
        size_t way =
            std::find(pages.begin(), pages.end(), page) - pages.begin();
        const bool hit = way < ways;
        if (!hit)
            way = std::find(pages.begin(), pages.end(), ~0ULL) - pages.begin();
        if (way == ways) {
            size_t node = 1;
            while (node < ways)
                node = 2 * node + bits[node];
            way = node - ways;
        }
        pages[way] = page;
        for (size_t node = way + ways; node > 1; node /= 2)
            bits[node / 2] = node % 2 == 0;
        return hit;
    }

    std::vector<uint64_t> pages;
    std::vector<bool> bits;
};

CoreConfig
coalescing(unsigned factor)
{
    CoreConfig config = smallCore();
    config.tlbs.back().coalesce = factor;
    return config;
}

/** The most pages that a second pass goes through with no walk. */
uint64_t
reach(unsigned factor, uint64_t frame_stride)
{
    for (uint64_t pages = 8;; pages += 8) {
        TestCore test(coalescing(factor));
        for (uint64_t i = 0; i < pages; i++) {
            test.tables.map(i * page4k, i * frame_stride, PageSize::Base,
                            FakeTables::open | pte::accessed);
        }
        for (uint64_t i = 0; i < 2 * pages; i++) {
            if (i == pages)
                test.core.counters = {};
            EXPECT_EQ(test.physical(i % pages * page4k + 5),
                      i % pages * frame_stride + 5);
        }
        if (test.core.counters[Counters::Walks])
            return pages - 8;
    }
}

struct Defaults final : PluginSettings
{
    uint64_t
    number(const std::string &, uint64_t otherwise, uint64_t,
           uint64_t) override
    {
        return otherwise;
    }

    std::string
    text(const std::string &, const std::string &otherwise) override
    {
        return otherwise;
    }
} defaults;

struct NextPage : BufferedPrefetcher
{
    NextPage() : BufferedPrefetcher(defaults) {}

    void
    predict(const Access &access, const Mapping &mapping, Mmu &mmu) override
    {
        prefetch(raw(access.address) + (1 << mapping.shift()), mmu);
    }
};

/** Guesses that each page is in the frame of the same number. */
struct Identity : MmuPlugin
{
    void
    missed(const Access &access, Mmu &mmu) override
    {
        mmu.fill(access.address, {PhysAddr{raw(access.address) & pte::frame}});
    }

    void
    walked(const Access &, const Mapping &, bool, Mmu &) override
    {}
};

} // namespace

TEST(PseudoLru, AgreesWithATreeOfBits)
{
    for (const unsigned ways : {2, 4, 8, 16}) {
        std::mt19937_64 rng(ways);
        TlbHierarchy tlb({{"l1", 1, {ways, 0}, anySize, anyKind, "plru"}});
        NaiveTree tree(ways);
        for (int step = 0; step < 5000; step++) {
            const VirtAddr address{rng() % (ways * 3 / 2) * page4k};
            const bool hit = tlb.lookupL1(address, Kind::Load);
            if (!hit)
                tlb.fill(address, Kind::Load, {});
            ASSERT_EQ(hit, tree.use(raw(address))) << ways << " " << step;
        }
    }
}

TEST(Coalescing, AGroupsEntryIsFoundBeforeThatOfAPageThatHasJustHit)
{
    for (const uint64_t page : {0, 3, 70, 127}) {
        TlbHierarchy tlb({{"l1", 1, {4, 0}, anySize, anyKind, "lru", 4}});
        const VirtAddr own{page * page4k};
        const VirtAddr other{(page ^ 2) * page4k};
        tlb.fill(own, Kind::Load, {});
        EXPECT_EQ(tlb.lookupL1(own, Kind::Load)->reach, 0);
        EXPECT_EQ(tlb.lookupL1(own, Kind::Store)->reach, 0);
        tlb.fill(other, Kind::Load, Mapping{}.withReach(other, 2));
        EXPECT_EQ(tlb.lookupL1(own, Kind::Load)->reach, 2) << page;
        EXPECT_EQ(tlb.lookupL1(own, Kind::Store)->reach, 2) << page;
    }
}

TEST(Coalescing, MultipliesTheReachOfContiguousMemoryOnly)
{
    for (const unsigned factor : {1, 2, 4, 8}) {
        EXPECT_EQ(reach(factor, page4k), 16 * factor);
        EXPECT_EQ(reach(factor, 3 * page4k), 16U);
    }
}

TEST(Coalescing, NeverOutlivesAChangeToAnyOfItsPages)
{
    constexpr uint64_t pages = 64;
    std::mt19937_64 rng(1);
    TestCore test(coalescing(4));
    test.core.addPlugin("next", std::make_unique<NextPage>());
    std::array<uint64_t, pages> frames{};
    for (uint64_t step = 0; step < 20000; step++) {
        const uint64_t page = step < pages ? step : rng() % pages;
        if (step < pages || rng() % 16 == 0) {
            frames[page] = (page + (rng() % 8 ? 0 : pages)) * page4k;
            test.tables.map(page * page4k, frames[page], PageSize::Base);
            test.core.invlpg(VirtAddr{page * page4k});
        } else if (rng() % 4) {
            ASSERT_EQ(test.physical(page * page4k), frames[page]) << step;
            ASSERT_TRUE(test.tables.entry(page * page4k, 0) & pte::accessed);
        } else {
            test.touch(page * page4k, Kind::Store);
            ASSERT_TRUE(test.tables.entry(page * page4k, 0) & pte::dirty);
        }
    }
}

TEST(MmuPlugin, APrefetcherTakesOverAStreamsWalks)
{
    TestCore test;
    test.core.addPlugin("next", std::make_unique<NextPage>());
    for (uint64_t i = 0; i < 100; i++)
        test.tables.map(i * page4k, 2 * i * page4k, PageSize::Base);
    for (uint64_t i = 0; i < 100; i++)
        EXPECT_EQ(test.physical(i * page4k), 2 * i * page4k);
    EXPECT_EQ(test.core.counters[Counters::Walks], 1U);
    EXPECT_EQ(test.core.counters[Counters::PluginHits], 99U);
    EXPECT_EQ(test.core.counters[Counters::PluginWalks], 100U);
    EXPECT_EQ(test.core.counters[Counters::FaultedWalks], 0U);
}

TEST(MmuPlugin, MayUseAStaleTranslationUntilItIsInvalidated)
{
    TestCore test;
    test.core.addPlugin("next", std::make_unique<NextPage>());
    test.tables.map(0, 0, PageSize::Base);
    test.tables.map(page4k, 7 * page4k, PageSize::Base);
    test.touch(0);
    test.tables.map(page4k, 9 * page4k, PageSize::Base);
    EXPECT_EQ(test.physical(page4k), 7 * page4k);
    test.core.invlpg(VirtAddr{page4k});
    EXPECT_EQ(test.physical(page4k), 9 * page4k);
}

TEST(MmuPlugin, MayFillOnlyWhatThePageTablesHold)
{
    TestCore test;
    test.core.addPlugin("guess.cc", std::make_unique<Identity>());
    test.tables.map(page4k, page4k, PageSize::Base);
    test.tables.map(2 * page4k, 9 * page4k, PageSize::Base);
    EXPECT_FALSE(test.touch(page4k).walked);
    EXPECT_THROW(test.touch(3 * page4k), std::runtime_error);
    try {
        test.touch(2 * page4k);
        FAIL();
    } catch (const std::runtime_error &error) {
        EXPECT_STREQ(error.what(),
                     "the MMU plug-in guess.cc filled a translation of 0x2000 "
                     "that the page tables do not hold");
    }
}

TEST(Placement, ReadsAreCountedByLevelAndNode)
{
    // The fixture puts the root at 0x1000, and each new table after the last.
    CoreConfig config = smallCore();
    config.nodes = {{0x4000}};
    TestCore test(config);
    test.tables.map(0, 0, PageSize::Base);
    test.tables.map(page2m, 0, PageSize::Huge);
    test.touch(0);
    test.touch(page2m);
    const Counters &counts = test.core.counters;
    EXPECT_EQ(counts[Counters::LocalRootReads], 1U);
    EXPECT_EQ(counts[Counters::LocalPudReads], 1U);
    EXPECT_EQ(counts[Counters::LocalPmdReads], 2U);
    EXPECT_EQ(counts[Counters::RemotePteReads], 1U);
    EXPECT_EQ(counts[Counters::LocalLeafReads], 1U);
    EXPECT_EQ(counts[Counters::RemoteLeafReads], 1U);
}
