#include "tools/graph/graph.hh"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <sstream>

using namespace graphs;

namespace
{

bool
isBinary(const std::string &format)
{
    return format == "sg" || format == "wsg" || format == "csr";
}

Graph
parse(const std::string &format, const std::string &text)
{
    std::istringstream in(text);
    return isBinary(format) ? readBinary(in, format) : readText(in, format);
}

std::string
written(const Graph &graph, const std::string &format = "wel")
{
    std::ostringstream out;
    write(graph, out, format);
    return out.str();
}

std::string
refusal(const std::string &format, const std::string &text)
{
    try {
        parse(format, text);
    } catch (const std::invalid_argument &error) {
        return error.what();
    }
    return "accepted";
}

constexpr const char *clean = "0 1 5\n0 2 7\n1 2 1\n3 0 2\n";

std::map<std::string, std::string>
samples()
{
    std::map<std::string, std::string> all = {
        {"wel", "3 0 2\n0 2 9\n0 1 5\n1 1 4\n0 2 7\n1 2 1\n"},
        {"gr", "c a\np sp 4 4\na 1 2 5\na 1 3 7\na 2 3 1\na 4 1 2\n"},
        {"graph", "% a\n4 4 1\n2 5 3 7\n3 1\n\n1 2\n"},
        {"mtx", "%%MatrixMarket matrix coordinate real general\n% a\n"
                "4 4 4\n1 2 5.0\n1 3 7\n2 3 1e0\n4 1 2\n"},
    };
    for (const char *format : {"wsg", "csr"})
        all[format] = written(parse("wel", clean), format);
    return all;
}

} // namespace

TEST(Graph, EveryFormatGivesTheSameOne)
{
    for (const auto &[format, text] : samples())
        EXPECT_EQ(written(parse(format, text)), clean) << format;
}

TEST(Graph, AnEdgeListMayBeUntidy)
{
    for (const char *text : {
             "\ufeff0 1\r\n0 2\r\n\r\n1 2\r\n3 0",
             "# SNAP\n# From\tTo\n0\t1\n0\t2\n% more\n1\t2 # why\n3\t0\n",
             "source,target\r0,1\r0,2\r1,2\r3,0\r,\r",
             "\"a\";\"b\";\"t\"\n\"0\";\"1\";9\n0;2;9\n1;2;9\n3;0;9\n",
             "Target,Source\n1.0,0.0\n2,0\n2,1\n0,3\n",
             "10 200\n10 3000\n200 3000\n18446744073709551615 10\n",
         })
        EXPECT_EQ(written(parse("el", text), "el"), "0 1\n0 2\n1 2\n3 0\n")
            << text;
}

TEST(Graph, ASymmetricMatrixGivesBothDirections)
{
    const Graph graph = parse(
        "mtx",
        "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 1\n2 1\n");
    EXPECT_EQ(written(graph, "el"), "0 1\n1 0\n");
    EXPECT_EQ(graph.vertices(), 3U);
    EXPECT_FALSE(graph.directed());
    EXPECT_TRUE(parse("wel", "0 1 1\n1 0 2\n").directed());
}

TEST(Graph, ARefusalNamesThePlace)
{
    EXPECT_EQ(refusal("el", "0 1\n2 x\n"),
              "line 2: 'x' is not a whole number");
    EXPECT_EQ(refusal("el", "0,1\n#N/A,2\n"),
              "line 2: #N/A is a spreadsheet's error");
    EXPECT_EQ(refusal("el", "0 1.5\n"), "line 1: '1.5' is not a whole number");
    EXPECT_EQ(refusal("el", "0 1\n\n2"),
              "line 3: expected 2 columns, and found 1");
    EXPECT_EQ(refusal("gr", "p sp 2 1\na 1 3 1\n"),
              "line 2: 3 is not from 1 to 2");
    EXPECT_EQ(refusal("gr", "p sp 2 2\na 1 2 1\n"),
              "line 2: the file ends after 1 edges, and its header says 2");
    EXPECT_EQ(
        refusal("gr", "p sp 2000000000 1\n"),
        "line 1: the header claims more vertices than the file could hold");
    EXPECT_EQ(refusal("wsg", samples()["wsg"].substr(0, 100)),
              "offset 9: the header's counts need more than the 100 bytes "
              "that the file has");
}

TEST(Graph, GroupingPutsHubsFirstAndKeepsTheSource)
{
    const Graph star = parse("el", "4 0\n4 1\n4 2\n4 3\n2 4\n");
    const Graph grouped = star.grouped();
    EXPECT_EQ(written(grouped, "el"), "0 1\n0 2\n0 3\n0 4\n1 0\n");
    EXPECT_EQ(star.chooseSource(), 2U);
    EXPECT_EQ(grouped.chooseSource(), 1U);
}

TEST(Graph, GeneratedOnesAreUndirectedAndSeeded)
{
    for (const bool uniform : {false, true}) {
        Graph graph = generate({uniform, 8, 4, 1});
        EXPECT_EQ(graph.neighbours, generate({uniform, 8, 4, 1}).neighbours);
        EXPECT_NE(graph.neighbours, generate({uniform, 8, 4, 2}).neighbours);
        graph.weigh();
        EXPECT_FALSE(graph.directed());
    }
}

TEST(Graph, DamagedFilesAreRefusedOrReadSoundly)
{
    std::mt19937_64 rng(1);
    const std::string alphabet("0129 \n\r-.%#e\xff\0", 14);
    for (const auto &[format, sample] : samples()) {
        for (int round = 0; round < 1500; round++) {
            std::string text = sample;
            for (uint64_t left = 1 + rng() % 3; left && !text.empty();
                 left--) {
                const size_t at = rng() % text.size();
                text.replace(at, rng() % 8 ? rng() % 2 : text.size(),
                             rng() % 4 != 0,
                             alphabet[rng() % alphabet.size()]);
            }
            if (refusal(format, text) != "accepted")
                continue;
            const Graph graph = parse(format, text);
            ASSERT_EQ(parse("sg", written(graph, "sg")).neighbours,
                      graph.neighbours)
                << format << ' ' << round;
        }
    }
}
