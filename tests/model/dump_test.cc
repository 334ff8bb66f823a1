// Tests when a dump is due, and what it writes.

#include <gtest/gtest.h>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

constexpr uint64_t area = 0x100000;

struct Dump : testing::Test
{
    Dump()
    {
        control.writeMsr(PCC_MSR_AREA, area);
        control.writeMsr(PCC_MSR_CONTROL,
                         PCC_CONTROL_CLOCK | PCC_CONTROL_TRACK);
    }

    Pcc pcc{{{2, 0}}};
    DumpControl control{pcc, {300, true}};
};

} // namespace

TEST_F(Dump, IsDueAfterTheInterval)
{
    control.advance(299);
    EXPECT_EQ(control.due(), 0U);
    control.advance(1);
    EXPECT_EQ(control.due(), uint32_t{PCC_REASON_TIMER});
}

TEST_F(Dump, ThePeriodCountsThirtiethsOfTheInterval)
{
    control.writeMsr(PCC_MSR_PERIOD, 1);
    control.advance(9);
    EXPECT_EQ(control.due(), 0U);
    control.advance(1);
    EXPECT_EQ(control.due(), uint32_t{PCC_REASON_TIMER});
}

TEST_F(Dump, IsDueWhenFullOrOnDemand)
{
    control.writeMsr(PCC_MSR_DUMP, 1);
    EXPECT_EQ(control.due(), uint32_t{PCC_REASON_DEMAND});
    for (const uint64_t address : {page2m, 2 * page2m})
        control.observe({testRoot, {VirtAddr{address}}});
    EXPECT_EQ(control.due(), uint32_t{PCC_REASON_FULL});
}

TEST_F(Dump, IsNeverOverwrittenUnacknowledged)
{
    control.advance(300);
    control.take({});
    control.advance(3000);
    control.writeMsr(PCC_MSR_ACK, 7);
    EXPECT_EQ(control.due(), 0U);
    control.writeMsr(PCC_MSR_ACK, 1);
    EXPECT_EQ(control.due(), uint32_t{PCC_REASON_TIMER});
}

TEST_F(Dump, WritesItsSequenceNumberLast)
{
    control.advance(300);
    const Write last = control.take({}).back();
    EXPECT_EQ(raw(last.address), area + offsetof(pcc_area, sequence));
    EXPECT_EQ(last.bytes, (std::vector<uint8_t>{1, 0, 0, 0, 0, 0, 0, 0}));
}

TEST_F(Dump, APendingOneSurvivesASave)
{
    control.writeMsr(PCC_MSR_DUMP, 1);
    State state;
    Archive{state, Archive::Save}(control);
    DumpControl restored(pcc, {});
    Archive{state, Archive::Load}(restored);
    EXPECT_EQ(restored.due(), uint32_t{PCC_REASON_DEMAND});
}
