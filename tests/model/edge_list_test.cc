// Edge lists as people and their programs save them.

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <sstream>

#include "tools/graph/graph.hh"
#include "tools/graph/memory.hh"

using namespace graphs;

namespace
{

/** The edges, as "0>1:5 1>2:7", or else the refusal. */
std::string
read(const std::string &text, const std::string &keys = "",
     const std::string &format = "el")
{
    Options options;
    std::istringstream pairs(keys);
    for (std::string pair; pairs >> pair;)
        options.set(pair);
    try {
        std::istringstream in(text);
        const Graph graph = readText(in, format, options);
        std::ostringstream out;
        for (uint64_t u = 0; u < graph.vertices(); u++) {
            for (auto e = graph.offsets[u]; e < graph.offsets[u + 1]; e++) {
                out << (e ? " " : "") << u << '>' << graph.neighbours[e];
                if (!graph.weights.empty())
                    out << ':' << graph.weights[e];
            }
        }
        return out.str();
    } catch (const std::invalid_argument &error) {
        return error.what();
    }
}

bool
has(const std::string &text, const std::string &part)
{
    return text.find(part) != text.npos;
}

std::string
notesOn(const std::string &text, const std::string &format = "el")
{
    std::string notes;
    reportNote = [&](const std::string &note) { notes += note; };
    read(text, "", format);
    reportNote = [](const std::string &) {};
    return notes;
}

constexpr const char *plain = "0>1 2>0";
constexpr const char *weighted = "0>1:5 2>0:7";
constexpr const char *bothWays = "0>1 0>2 1>0 2>0";

} // namespace

TEST(EdgeList, VerticesAreFoundByName)
{
    for (const char *text : {
             ",source,target\n0,0,1\n1,2,0\n",
             "Unnamed: 0,u,v\n0,0,1\n1,2,0\n",
             ",0,1\n0,0,1\n1,2,0\n",
             "\t0\t1\n0\t0\t1\n1\t2\t0\n",
             "\ta\tb\n0\t0\t1\n1\t2\t0\n",
             "\"\",\"V1\",\"V2\"\n\"1\",0,1\n\"2\",2,0\n",
             "\"from\" \"to\"\n\"1\" 0 1\n\"2\" 2 0\n",
             "id,dst,time,src\n8,1,2020-01-01 10:00,0\n9,0,,2\n",
             "label,share,To Node,From Node\n\"a, b\",5%,1,0\nc,#1,0,2\n",
             "node1 node2 affinity\n0 1 9\n2 0 9\n",
             "Roads from A to B\nMade in 2024\n\ntarget;source\n1;0\n0;2\n",
             "# time source target\n9 0 1\n9 2 0\n",
             "source,target\n0,1\n\ufeffsource,target\n2,0\n",
         })
        EXPECT_EQ(read(text), plain) << text;
}

TEST(EdgeList, AFileWithNoNamesIsReadByPlace)
{
    for (const char *text : {
             ",0,1\n,2,0\n",
             "0\t\t1\n2\t0\n",
             "0\t1\n\t2\t\t0\n",
             "0,1\n2 0\n",
             "0, 1;\n2, 0; # why, though\n",
             "\"0,1\"\n\"2,0\"\n",
             "0 1 {'a': 1, 'b': 2}\n2 0 {'a': 1, 'b': 2}\n",
             "0.000000e+00 1.000000e+00\n2.000000e+00 0.000000e+00\n",
             "My graph,,\n0,1,9\n2,0,9\n",
             "# edges from to\n0 1 9\n2 0 9\n",
         })
        EXPECT_EQ(read(text), plain) << text;
    EXPECT_EQ(read("0 1 9\n1 2 9\n2 3 9\n3 0 9\n"), "0>1 1>2 2>3 3>0");
    EXPECT_TRUE(has(notesOn("0 1 5\n2 0 7\n"), ":weight=3"));
}

TEST(EdgeList, WeightsAreFoundByName)
{
    for (const char *text : {
             "weight,source,target\n5,0,1\n7,2,0\n",
             "to\tLength (km)\tfrom\n1\t5\t0\n0\t7\t2\n",
             ",a,b,cost\n0,0,1,5.0\n1,2,0,7.0\n",
             "% asym posweighted\n1\t2\t5 1234\n3\t1\t7 1235\n",
         })
        EXPECT_EQ(read(text), weighted) << text;
    EXPECT_EQ(read(",a,b,c\n0,0,1,5\n1,2,0,7\n", "from=a to=b", "wel"),
              weighted);
    EXPECT_TRUE(has(notesOn("year,u,v,value\n1999,0,1,5\n"), ":weight=4"));
    EXPECT_EQ(notesOn("year,u,v\n1999,0,1\n"), "");
}

TEST(EdgeList, NetworkXsAttributesGiveTheWeight)
{
    const std::string text = "0 1 {'weight': 5}\n2 0 {'a': 1, 'weight': 7}\n";
    EXPECT_EQ(read(text, "weight=3"), weighted);
    EXPECT_TRUE(has(notesOn(text), ":weight=3"));
    EXPECT_EQ(read("0 1 {}\n2 0 {'weight': 7}\n"), plain);
    EXPECT_TRUE(has(read(text + "1 2 {}\n", "", "wel"),
                    "line 3: the weight is missing"));
}

TEST(EdgeList, WeightsKeepTheirProportions)
{
    const auto two = [](const std::string &first, const std::string &second) {
        return "from\tto\tweight\n0\t1\t" + first + "\n2\t0\t" + second;
    };
    EXPECT_EQ(read(two("0.5", "0.125")), "0>1:500 2>0:125");
    EXPECT_EQ(read(two("0,5", "0,7")), weighted);
    EXPECT_EQ(read(two("5e-30", "7e-30")), weighted);
    EXPECT_EQ(read(two("0.3333333333333333", "1")),
              "0>1:3333333 2>0:10000000");
    EXPECT_EQ(read(two("0.25", "20000000")), "0>1:25 2>0:2000000000");
    EXPECT_EQ(read(two("1e-30", "1")), "0>1:1 2>0:1000000000");
    EXPECT_EQ(read(two("1.234,5", "7"), "decimal=comma"), "0>1:12345 2>0:70");
    EXPECT_EQ(notesOn(two("5", "7.0")), "");
    EXPECT_TRUE(has(notesOn(two("0.5", "0.125")), "multiplied by 1000 "));
    EXPECT_TRUE(has(notesOn(two("1e-30", "1")), "changes 1 of them"));
    EXPECT_EQ(read("p sp 3 2\na 1 2 .5\na 3 1 .7\n", "", "gr"), weighted);
    EXPECT_EQ(read("3 2 1\n2 .5\n\n1 .7\n", "", "graph"), weighted);
}

TEST(EdgeList, CollectionsStateTheirDirection)
{
    for (const char *text : {
             "# Undirected graph: x.txt\n# FromNodeId\tToNodeId\n0\t1\n2\t0\n",
             "# directed: false\n0 1\n2 0\n",
             "% sym unweighted (checked)\n1 2\n3 1\n",
             "% sym unweighted\n% 2 3 3\n1 2 1 99\n3 1 1 99\n",
             ("%MatrixMarket matrix coordinate pattern symmetric\n"
              "3 3 2\n2 1\n3 1\n"),
             "Source,Target,Type,Id\n0,1,Undirected,0\n2,0,Undirected,1\n",
         })
        EXPECT_EQ(read(text), bothWays) << text;
    EXPECT_EQ(read("# Directed graph, once undirected\n0 1\n2 0\n"), plain);
    EXPECT_EQ(read("# Undirected\n0 1\n2 0\n", "undirected=no"), plain);
    EXPECT_EQ(read("% bip unweighted\n1 1\n2 1\n"), "0>2 1>2 2>0 2>1");
    EXPECT_TRUE(has(notesOn("# Nodes: 3 Edges: 9\n0 1\n2 0\n"), "cut short"));
}

TEST(EdgeList, EachDoubtNamesTheKeyThatSettlesIt)
{
    const std::string four = "0>1 0>2 2>0 2>1";
    const std::vector<std::array<std::string, 3>> doubts = {
        {"p,q,r\n9,0,1\n9,2,0\n", "from=q to=r", plain},
        {"V1,V2,V3\n9,0,1\n9,2,0\n", "from=V2 to=V3", plain},
        {",0,1,2,3\n0,9,9,0,1\n1,9,9,2,0\n", "from=4 to=5", plain},
        {"time,source\n0,1\n2,0\n", "from=1 to=2", plain},
        {",source\n0,1\n2,0\n", "from=1 to=2", plain},
        {"from to\n1 0 1\n2 2 0\n", "from=2 to=3", plain},
        {"0,0,1\n1,0,2\n2,2,0\n3,2,1\n4,2,1\n", "from=2 to=3", four},
        {"1700000000 0 1\n1700000000 0 2\n1700000005 2 0\n1700000001 2 1\n",
         "from=2 to=3", four},
        {"0,1,1\n1,0,0\n0,1,0\n", "from=1 to=2", "0>1 1>0"},
        {"from,to,cost,length\n0,1,9,5\n2,0,9,7\n", "weight=length", weighted},
        {"from,to,weight\n0,1,\n2,0,NA\n", "weight=none", plain},
        {"from;to;weight\n0;1;5,000\n2;0;7,000\n", "decimal=comma", weighted},
        {"from;to;weight\n0;1;5.000\n2;0;7.000\n", "decimal=point", weighted},
        {"3 3 2\n0 1\n2 0\n", "header=skip", plain},
        {"3 3 900\n0 1 1\n2 0 1\n", "header=skip", plain},
        {"3 4\n0 1\n0 2\n2 0\n2 1\n", "header=skip", four},
        {"% asym\n0 1\n2 0\n", "header=none", plain},
        {"% asym dynamic\n1 2 1\n3 1 -1\n", "from=1 to=2", plain},
        {"# An undirected web\n0 1\n2 0\n", "undirected=yes", bothWays},
        {"userId,movieId\n0,0\n0,1\n", "bipartite=yes", bothWays},
    };
    for (const auto &[text, keys, edges] : doubts) {
        const std::string refusal = read(text);
        EXPECT_TRUE(has(refusal, ':' + keys.substr(0, keys.find('=') + 1)))
            << text << refusal;
        EXPECT_EQ(read(text, keys), edges) << text;
    }
}

TEST(EdgeList, CellsNeverShift)
{
    EXPECT_EQ(read("a,b,year\n0,1,\n,2,2019\n"),
              "line 3: the source is empty");
    EXPECT_EQ(read("0\t1\t\n2\t\t2019\n"), "line 2: the target is empty");
    EXPECT_TRUE(
        has(read(",2,2019\n0,1,2019\n"), "line 2: column 1 is filled"));
    EXPECT_EQ(read("a,b\n0,1\n1,234,5\n"),
              "line 3: expected 2 columns, and found 3");
    EXPECT_EQ(read("0 1.23457e+06\n"),
              "line 1: '1.23457e+06' is not a whole number");
    EXPECT_TRUE(has(read("from,to\nann,bob\n"), "numbered vertices"));
    EXPECT_TRUE(has(read("time,u,v\n9,0,1\nTotal,0,1\n"),
                    "line 3: this row holds totals"));
    EXPECT_EQ(read(""), "the file is empty");
}

TEST(EdgeList, TooLargeAGraphIsRefusedBeforeItsEdgesAreRead)
{
    // Every edge but the first is damaged, and none of them is reported.
    std::string rows = "1 2\n";
    for (int i = 0; i < 100'000; i++)
        rows += "1 x\n";
    budget.bytes = 1 << 20;
    for (const auto &[format, top] : std::map<std::string, std::string>{
             {"el", ""},
             {"gr", "p sp 9 100000\n"},
             {"graph", "9 100000\n"},
             {"mtx", "%%MatrixMarket matrix coordinate pattern general\n"
                     "9 9 100000\n"}})
        EXPECT_TRUE(has(read(top + rows, "", format), "computer has 1MiB"))
            << format;
    budget = {};
}

TEST(EdgeList, AnyTextIsReadOrRefused)
{
    std::mt19937_64 rng(1);
    const std::vector<std::string> pieces = {
        "0",  "1",  "2.5", ",",    ",",      "\t",      " ",
        ";",  "\"", "\n",  "\n",   "#",      "% bip\n", "from",
        "to", "x",  "id",  "type", "weight", "1,2\n",   "3 4 5\n"};
    for (int round = 0; round < 20'000; round++) {
        std::string text;
        for (uint64_t left = rng() % 16; left; left--)
            text += pieces[rng() % pieces.size()];
        ASSERT_NO_THROW(read(text, round % 3 ? "" : "from=2 to=1",
                             round % 2 ? "el" : "wel"))
            << text;
    }
}
