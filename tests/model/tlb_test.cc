// Tests the TLBs' capacity, replacement and flushes.

#include <gtest/gtest.h>

#include <list>
#include <random>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

/** One list for each set, most recent first. */
struct NaiveArray
{
    using Key = std::pair<uint64_t, PageSize>;

    std::list<Key> &
    setOf(const Key &key)
    {
        const uint64_t count = shape.entries / ways();
        const uint64_t folded = shape.xorIndex ? key.first / count : 0;
        return sets[(key.first ^ folded) % count];
    }

    unsigned
    ways() const
    {
        return shape.ways ? shape.ways : shape.entries;
    }

    /** Says whether it hit, and leaves the key most recent either way. */
    bool
    use(const Key &key)
    {
        std::list<Key> &set = setOf(key);
        const size_t before = set.size();
        set.remove(key);
        const bool hit = set.size() < before;
        set.push_front(key);
        if (set.size() > ways())
            set.pop_back();
        return hit;
    }

    Geometry shape;
    std::map<uint64_t, std::list<Key>> sets;
};

/** The level that answered, or 3 for a walk. */
int
lookUp(TlbHierarchy &tlbs, uint64_t address, const Mapping &mapping = {})
{
    if (tlbs.lookupL1(VirtAddr{address}, Kind::Load))
        return 1;
    if (tlbs.lookupL2(VirtAddr{address}, Kind::Load))
        return 2;
    tlbs.fill(VirtAddr{address}, Kind::Load, mapping);
    return 3;
}

std::vector<TlbConfig>
twoLevels(const Geometry &l1, const Geometry &l2)
{
    return {{"l1", 1, l1, anySize, anyKind}, {"l2", 2, l2, anySize, anyKind}};
}

int
walksInAPass(TlbHierarchy &tlbs, uint64_t pages)
{
    int walks = 0;
    for (uint64_t page = 0; page < pages; page++)
        walks += lookUp(tlbs, page * page4k) == 3;
    return walks;
}

} // namespace

TEST(Tlb, TwelveWaysHoldExactlyTheirEntries)
{
    TlbHierarchy tlbs(twoLevels({64, 4}, {1536, 12, true}));
    EXPECT_EQ(walksInAPass(tlbs, 1536), 1536);
    EXPECT_EQ(walksInAPass(tlbs, 1536), 0);
    walksInAPass(tlbs, 1537);
    EXPECT_EQ(walksInAPass(tlbs, 1537), 13);
}

TEST(Tlb, AFlushCanSpareGlobalPages)
{
    TlbHierarchy tlbs(twoLevels({4, 0}, {8, 0}));
    Mapping global;
    global.global = true;
    lookUp(tlbs, 0, global);
    lookUp(tlbs, page4k);
    tlbs.flush(false);
    EXPECT_EQ(lookUp(tlbs, 0), 1);
    EXPECT_EQ(lookUp(tlbs, page4k), 3);
    tlbs.flush(true);
    EXPECT_EQ(lookUp(tlbs, 0), 3);
}

TEST(Tlb, EachPcidHasItsOwnUserPages)
{
    TlbHierarchy tlbs(twoLevels({4, 0}, {4, 0}));
    const uint64_t kernel = -page4k;
    const uint64_t top = (uint64_t{1} << 47) - page4k;
    Mapping global;
    global.global = true;
    tlbs.setPcid(1);
    lookUp(tlbs, top);
    lookUp(tlbs, kernel, global);
    tlbs.setPcid(PCC_CR3_PCID);
    EXPECT_EQ(lookUp(tlbs, kernel), 1);
    EXPECT_EQ(lookUp(tlbs, top), 3);
    tlbs.invalidate(VirtAddr{top});
    EXPECT_EQ(lookUp(tlbs, top), 3);
    tlbs.flush(false);
    EXPECT_EQ(lookUp(tlbs, top), 3);
    lookUp(tlbs, 0);

    const auto evicted = tlbs.fill(VirtAddr{page4k}, Kind::Load, {});
    ASSERT_TRUE(evicted);
    EXPECT_EQ(evicted.value_or(TlbHierarchy::Page{}).address, VirtAddr{top});
    EXPECT_EQ(evicted.value_or(TlbHierarchy::Page{}).pcid, 1);
    tlbs.flush(true);
    tlbs.setPcid(1);
    EXPECT_EQ(lookUp(tlbs, top), 3);
}

TEST(Tlb, AFlushSparesOtherPcids)
{
    TlbHierarchy tlbs(twoLevels({4, 0}, {8, 0}));
    WalkCache cache({{{{4, 0}, {4, 0}, {4, 0}}}});
    const auto use = [&](uint16_t pcid) {
        tlbs.setPcid(pcid);
        cache.pcid = pcid;
    };
    use(1);
    lookUp(tlbs, 0);
    cache.fill({}, 1, {});
    use(2);
    EXPECT_EQ(cache.lookup({}, 1), nullptr);
    cache.fill({}, 1, {});
    tlbs.flush(false);
    tlbs.invalidate({});
    cache.flushCurrent();
    EXPECT_EQ(cache.lookup({}, 1), nullptr);
    use(1);
    EXPECT_EQ(lookUp(tlbs, 0), 1);
    EXPECT_NE(cache.lookup({}, 1), nullptr);
}

TEST(Tlb, ImpossibleShapesAreRefused)
{
    EXPECT_THROW(TlbHierarchy(twoLevels({64, 4}, {1024, 6})),
                 std::invalid_argument);
    EXPECT_THROW(TlbHierarchy(twoLevels({64, 4}, {96, 8, true})),
                 std::invalid_argument);
    EXPECT_THROW(TlbHierarchy({{"l1", 1, {4, 0}, 1, anyKind}}),
                 std::invalid_argument);
}

TEST(Tlb, AgreesWithANaiveReference)
{
    const std::vector<Geometry> shapes = {
        {1, 1},   {4, 0},  {72, 0},          {64, 4},   {96, 6},
        {120, 8}, {64, 1}, {1536, 12, true}, {1024, 8}, {3072, 24}};
    for (unsigned seed = 0; seed < 40; seed++) {
        std::mt19937_64 rng(seed);
        NaiveArray l1{shapes[rng() % 7], {}};
        NaiveArray l2{shapes[rng() % shapes.size()], {}};
        TlbHierarchy tlbs(twoLevels(l1.shape, l2.shape));
        for (int step = 0; step < 8000; step++) {
            // Each size has an address range of its own.
            const PageSize size = pageSizes[rng() % 8 % 6 % 3];
            const uint64_t span = rng() % 2 ? 8 : l2.shape.entries;
            const uint64_t address = (uint64_t(levelOf(size)) << 44) +
                                     rng() % (span * bytesOf(size));
            const NaiveArray::Key key{address / bytesOf(size), size};
            if (rng() % 4000 == 0) {
                tlbs.flush(true);
                l1.sets = l2.sets = {};
            } else if (rng() % 20 == 0) {
                tlbs.invalidate(VirtAddr{address});
                l1.setOf(key).remove(key);
                l2.setOf(key).remove(key);
            } else {
                const int expected = l1.use(key) ? 1 : l2.use(key) ? 2 : 3;
                ASSERT_EQ(lookUp(tlbs, address, {{}, size, {}}), expected)
                    << "seed " << seed << ", step " << step;
            }
        }
    }
}
