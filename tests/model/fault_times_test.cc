#include <gtest/gtest.h>

#include "model/sim/fault_times.hh"

namespace pccsim
{

TEST(Histogram, GivesPercentilesWithinOnePercent)
{
    Histogram times;
    for (uint64_t value = 1; value <= 1000; value++)
        times.add(1000 * value);
    EXPECT_EQ(times.largest, 1000000U);
    for (const uint64_t percent : {1, 50, 99}) {
        EXPECT_LE(times.percentile(percent), 10000 * percent);
        EXPECT_GT(times.percentile(percent), 9900 * percent);
    }
}

TEST(Histogram, KeepsSmallValuesExactly)
{
    Histogram times;
    for (const uint64_t value : {255, 3, 7})
        times.add(value);
    EXPECT_EQ(times.percentile(50), 7U);
    EXPECT_EQ(times.percentile(99), 255U);
}

} // namespace pccsim
