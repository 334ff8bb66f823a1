// Reads what an edge list's opening comments claim about its graph: KONECT's
// "% bip unweighted" and "% EDGES SOURCES TARGETS", and SNAP's "# Undirected
// graph" and "# Nodes: 6 Edges: 8".

#ifndef PCCSIM_TOOLS_GRAPH_CLAIMS_HH
#define PCCSIM_TOOLS_GRAPH_CLAIMS_HH

#include <iterator>
#include <sstream>
#include <vector>

#include "tools/graph/words.hh"

namespace graphs
{

struct Claims
{
    explicit Claims(const std::vector<std::string> &comments)
    {
        for (const std::string &comment : comments) {
            std::string text = lowered(comment);
            std::replace_if(
                text.begin(), text.end(),
                [](uint8_t c) { return std::ispunct(c); }, ' ');
            std::istringstream in(text);
            const std::vector<std::string> words{
                std::istream_iterator<std::string>(in), {}};
            if (!words.empty())
                read(words);
        }
    }

    bool konect = false;
    /** KONECT's word for its third column, such as "posweighted". */
    std::string kind;
    std::optional<bool> undirected;
    bool bipartite = false;
    /** Whether a comment has the word without plainly stating it. */
    bool mentionsUndirected = false;
    bool mentionsBipartite = false;
    uint64_t edges = 0;

  private:
    void
    read(const std::vector<std::string> &words)
    {
        const std::string &first = words[0];
        const std::string second = words.size() > 1 ? words[1] : "";
        if (among(first, "sym asym bip") &&
            (words.size() <= 2 || second.find("weighted") != second.npos ||
             among(second, "positive signed multisigned dynamic"))) {
            konect = true;
            undirected = first != "asym";
            bipartite = first == "bip";
            kind = second;
        } else if (konect) {
            if (words.size() == 3 && !edges)
                edges = asWhole(first).value_or(0);
        } else if (first == "undirected" || first == "directed") {
            // "# directed: false" says the opposite of its first word.
            const bool denied = words.size() == 2 && among(second, "false no");
            undirected = (first == "undirected") != denied;
        } else if (words.size() == 4 && words[2] == "edges") {
            edges = first == "nodes" ? asWhole(words[3]).value_or(0) : edges;
        }
        for (const std::string &word : words) {
            mentionsUndirected |= word == "undirected";
            mentionsBipartite |= word == "bipartite" && !konect;
        }
    }
};

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_CLAIMS_HH
