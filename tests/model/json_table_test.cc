// Tests how the model reads its settings by name.

#include "model/base/json_table.hh"

#include <gtest/gtest.h>

#include "model/mmu/core.hh"

using namespace pccsim;

TEST(JsonTable, NamesAMissingSetting)
{
    try {
        JsonTable(R"({"pcc": {"ways": 4}})")["pcc"].get<unsigned>("entries");
        FAIL();
    } catch (const std::invalid_argument &error) {
        EXPECT_STREQ(error.what(), "the setting pcc.entries is missing");
    }
}

TEST(JsonTable, RefusesAValueThatDoesNotFit)
{
    const JsonTable table(
        R"({"big": 4294967296, "half": 0.5, "word": "x", "flag": true})");
    for (const std::string &name : table.names())
        EXPECT_THROW(table.get<unsigned>(name), std::invalid_argument) << name;
    EXPECT_THROW(table.oneOf("word", {"lru", "lfu"}), std::invalid_argument);
    EXPECT_EQ(table.get<uint64_t>("big"), uint64_t{1} << 32);
}

TEST(JsonTable, GivesACoreItsTlbArraysInTheirWrittenOrder)
{
    const CoreConfig config = CoreConfig::read(JsonTable(R"({"machine": {
        "walker": {"levels": 4}, "node_starts": [4096],
        "tlb": {
            "z": {"level": 1, "entries": 64, "ways": 4, "xor_index": false,
                  "replacement": "lru", "coalesce": 1,
                  "sizes": ["4K"], "serves": ["load", "store"]},
            "a": {"level": 2, "entries": 512, "ways": 8, "xor_index": true,
                  "replacement": "plru", "coalesce": 1,
                  "sizes": ["2M", "1G"], "serves": ["fetch"]}},
        "walk_cache": {"pml4e": {"entries": 2, "ways": 0},
                       "pdpte": {"entries": 4, "ways": 0},
                       "pde": {"entries": 32, "ways": 4}}}})"),
                                               0);
    ASSERT_EQ(config.tlbs.size(), 2U);
    EXPECT_EQ(config.tlbs[0].name, "z");
    EXPECT_EQ(config.tlbs[0].serves, bit(Kind::Load) | bit(Kind::Store));
    EXPECT_EQ(config.tlbs[1].sizes,
              bit(PageSize::Huge) | bit(PageSize::Giant));
    EXPECT_TRUE(config.tlbs[1].geometry.xorIndex);
    EXPECT_EQ(config.walkCaches.levels[0].entries, 32U);
}
