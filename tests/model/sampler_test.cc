// Tests which accesses the sampler records, and when it interrupts.

#include <gtest/gtest.h>

#include <cstring>

#include "tests/model/fixtures.hh"

using namespace pccsim;

namespace
{

constexpr uint64_t ring = 0x100000;
constexpr uint8_t vector = 0xf4;

struct Sampling : testing::Test, TestCore
{
    void
    start(uint64_t kind, uint64_t period, uint64_t threshold)
    {
        core.sampler.onAssist = [this] { assists++; };
        core.sampler.onDue = [this] { receive(core.sampler.take()); };
        core.sampler.writeMsr(PCC_MSR_SAMPLES, ring);
        core.sampler.writeMsr(PCC_MSR_SAMPLER,
                              vector | kind << PCC_SAMPLER_KIND_SHIFT |
                                  threshold << PCC_SAMPLER_RECORDS_SHIFT |
                                  period << PCC_SAMPLER_PERIOD_SHIFT);
    }

    void
    receive(const Message &message)
    {
        interrupts += message.vector == vector;
        for (const Write &write : message.writes) {
            if (write.bytes.size() != sizeof(pcc_sample))
                continue;
            std::memcpy(&records.emplace_back(), write.bytes.data(),
                        sizeof(pcc_sample));
            lastWrite = raw(write.address);
        }
    }

    void
    touchPage(uint64_t page, Kind kind = Kind::Load, bool user = true)
    {
        tables.map(page * page4k, page * page4k, PageSize::Base);
        touch(page * page4k, kind, user);
    }

    std::vector<pcc_sample> records;
    uint64_t lastWrite = 0;
    unsigned assists = 0;
    unsigned interrupts = 0;
};

} // namespace

TEST_F(Sampling, RecordsEveryNthMissOfUserData)
{
    start(PCC_SAMPLE_MISSES, 3, 2);
    for (uint64_t page = 1; page <= 6; page++) {
        touchPage(page);
        touchPage(page);
        touchPage(100 + page, Kind::Fetch);
        touchPage(200 + page, Kind::Load, false);
    }
    ASSERT_EQ(records.size(), 2U);
    EXPECT_EQ(records[0].address, 3 * page4k);
    EXPECT_EQ(records[1].address, 6 * page4k);
    EXPECT_EQ(records[1].root, raw(testRoot));
    EXPECT_EQ(assists, 2U);
    EXPECT_EQ(interrupts, 1U);
}

TEST_F(Sampling, NeverOverwritesARecordThatIsUnread)
{
    start(PCC_SAMPLE_MISSES, 1, 4);
    for (uint64_t page = 1; page <= 30; page++)
        touchPage(page);
    EXPECT_EQ(records.size(), 4U + PCC_SPARE_SAMPLES);
    EXPECT_EQ(core.counters[Counters::SamplesLost], 10U);
    EXPECT_EQ(interrupts, 1U);

    core.sampler.writeMsr(PCC_MSR_SAMPLES_READ, UINT64_MAX);
    touchPage(31);
    EXPECT_EQ(lastWrite, ring + offsetof(pcc_samples, records));
}

TEST_F(Sampling, SamplesOperationsWhetherOrNotTheyMiss)
{
    start(PCC_SAMPLE_OPERATIONS, 36, 1);
    // One instruction in four walks, which a fixed period would never meet.
    for (uint64_t each = 1; each <= 100000; each++) {
        if (each % 4 == 1)
            touchPage(each % 4096);
        core.counters[Counters::Instructions]++;
        core.sampler.retired();
        core.sampler.writeMsr(PCC_MSR_SAMPLES_READ, records.size());
    }
    const auto misses =
        std::count_if(records.begin(), records.end(),
                      [](const pcc_sample &each) { return each.root; });
    EXPECT_NEAR(records.size(), 1000, 30);
    EXPECT_NEAR(misses, 250, 40);
    EXPECT_EQ(interrupts, records.size());
    EXPECT_EQ(assists, 0U);
}

TEST_F(Sampling, PulsesOnThePccsClockUnlessItIsFrozen)
{
    // A tick is 200,000 accesses.
    start(PCC_SAMPLE_CLOCK, 5, 0);
    for (int each = 0; each < 3999; each++)
        core.advance(1);
    EXPECT_EQ(interrupts, 3U);
    core.sampler.frozen = true;
    core.advance(5000);
    EXPECT_EQ(interrupts, 3U);
    EXPECT_TRUE(records.empty());
}
