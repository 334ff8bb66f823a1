// Tests the PCC's counting, ranking and replacement.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

using Ranking = std::vector<std::pair<uint64_t, uint32_t>>;

void
walk(Pcc &pcc, uint64_t region, int times = 1, PageSize size = PageSize::Base,
     PhysAddr root = testRoot, uint64_t control = 0)
{
    for (int i = 0; i < times; i++)
        pcc.observe({root, {VirtAddr{region * page2m}}, size}, control);
}

/** Each entry's region number and count, best first. */
Ranking
ranking(Pcc &pcc, bool giant = false)
{
    Ranking result;
    for (const pcc_entry &entry : drained(pcc, giant))
        result.emplace_back(entry.address / page2m, entry.count);
    return result;
}

/** The paper's rules over one list, most recent first. */
struct NaivePcc
{
    void
    walk(uint64_t region)
    {
        const unsigned ways =
            config.huge.ways ? config.huge.ways : config.huge.entries;
        const unsigned sets = config.huge.entries / ways;
        uint32_t count = 0;
        unsigned taken = 0;
        size_t victim = 0;
        bool hit = false;
        for (size_t i = 0; i < list.size() && !hit; i++) {
            if (list[i].first % sets != region % sets)
                continue;
            hit = list[i].first == region;
            if (hit || !taken++ || config.replacement == "lru" ||
                list[i].second <= list[victim].second)
                victim = i;
        }
        if (hit)
            count = list[victim].second + 1;
        if (hit || taken == ways)
            list.erase(list.begin() + victim);
        list.insert(list.begin(), {region, count});
        if (count + 1 == 1U << config.counterBits) {
            for (auto &entry : list)
                entry.second /= 2;
        }
    }

    Ranking
    drain()
    {
        std::stable_sort(list.begin(), list.end(),
                         [](auto &a, auto &b) { return a.second > b.second; });
        return std::exchange(list, {});
    }

    PccConfig config;
    Ranking list;
};

} // namespace

TEST(Pcc, ADumpRanksRegionsAndEmptiesIt)
{
    Pcc pcc({});
    walk(pcc, 1);
    walk(pcc, 2, 5);
    walk(pcc, 3, 3);
    EXPECT_EQ(ranking(pcc), (Ranking{{2, 4}, {3, 2}, {1, 0}}));
    EXPECT_EQ(ranking(pcc), Ranking{});
}

TEST(Pcc, SaturationHalvesEveryCounter)
{
    Pcc pcc({});
    walk(pcc, 1, 11);
    walk(pcc, 2, 256);
    EXPECT_EQ(ranking(pcc), (Ranking{{2, 127}, {1, 5}}));
    EXPECT_EQ(pcc.statistics().at("halvings"), 1U);
}

TEST(Pcc, LruAndLfuEvictDifferentEntries)
{
    const auto after = [](const char *replacement) {
        Pcc pcc({{2, 0}, {8, 0}, 8, replacement});
        walk(pcc, 1, 4);
        walk(pcc, 2, 2);
        walk(pcc, 3);
        return ranking(pcc);
    };
    EXPECT_EQ(after("lru"), (Ranking{{2, 1}, {3, 0}}));
    EXPECT_EQ(after("lfu"), (Ranking{{1, 3}, {3, 0}}));
}

TEST(Pcc, AddressSpacesHaveTheirOwnEntries)
{
    Pcc pcc({});
    walk(pcc, 1, 3);
    walk(pcc, 1, 2, PageSize::Base, PhysAddr{0x9000});
    EXPECT_EQ(ranking(pcc), (Ranking{{1, 2}, {1, 1}}));
}

TEST(Pcc, AnEntryRestartsWhenItsPageSizeChanges)
{
    Pcc pcc({});
    walk(pcc, 1, 9);
    walk(pcc, 1, 2, PageSize::Huge);
    const pcc_entry entry = drained(pcc).at(0);
    EXPECT_EQ(entry.count, 1U);
    EXPECT_EQ(entry.flags, uint32_t{PCC_ENTRY_HUGE});
}

TEST(Pcc, TheGiantPccCountsAllWalksOrOnlyHugeOnes)
{
    for (const uint64_t control : {0, PCC_CONTROL_HUGE_ONLY}) {
        Pcc pcc({});
        walk(pcc, 512, 4, PageSize::Base, testRoot, control);
        walk(pcc, 700, 3, PageSize::Huge, testRoot, control);
        EXPECT_EQ(ranking(pcc, true), (Ranking{{512, control ? 2 : 6}}));
    }
}

TEST(Pcc, FetchesCountOnlyIfAskedFor)
{
    for (const bool asked : {false, true}) {
        PccConfig config;
        config.countFetches = asked;
        Pcc pcc(config);
        walk(pcc, 7);
        pcc.observe({testRoot, {VirtAddr{7 * page2m}, Kind::Fetch}}, 0);
        EXPECT_EQ(ranking(pcc), (Ranking{{7, asked}}));
    }
}

TEST(Pcc, ContentsSurviveASaveIntoASmallerOne)
{
    Pcc large({});
    for (int region = 1; region <= 3; region++)
        walk(large, region, region);
    State state;
    large.save(state);
    Pcc small(PccConfig{{2, 0}});
    small.load(state);
    EXPECT_EQ(ranking(small), (Ranking{{3, 2}, {2, 1}}));
}

TEST(Pcc, AgreesWithANaiveReference)
{
    const std::vector<Geometry> shapes = {{1, 0},  {4, 0},  {128, 0},
                                          {16, 4}, {24, 2}, {8, 1}};
    for (unsigned seed = 0; seed < 60; seed++) {
        std::mt19937_64 rng(seed);
        const PccConfig config{shapes[seed % shapes.size()],
                               {8, 0},
                               unsigned(2 + rng() % 7),
                               rng() % 2 ? "lfu" : "lru"};
        Pcc pcc(config);
        NaivePcc naive{config, {}};
        for (int step = 1; step <= 4000; step++) {
            const uint64_t span = rng() % 2 ? 3 : 2 * config.huge.entries;
            const uint64_t region = rng() % span * 257;
            walk(pcc, region);
            naive.walk(region);
            if (step % 2000 == 0) {
                ASSERT_EQ(ranking(pcc), naive.drain()) << "seed " << seed;
            }
        }
    }
}
