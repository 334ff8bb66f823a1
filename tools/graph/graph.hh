// Graphs on the host: making, reading, changing and writing them.
// Bad input throws std::invalid_argument, which names the line or offset.

#ifndef PCCSIM_TOOLS_GRAPH_GRAPH_HH
#define PCCSIM_TOOLS_GRAPH_GRAPH_HH

#include <cstdint>
#include <functional>
#include <istream>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tools/graph/options.hh"

namespace graphs
{

/** GAP's formats hold vertex numbers in 32 signed bits. */
constexpr uint64_t maxVertices = INT32_MAX;

using Edge = std::pair<uint32_t, uint32_t>;

/** Called with the share of the work that is done, from 0 to 1. */
inline std::function<void(double)> reportShare = [](double) {};
/** Called with what the user should know about how a file was read. */
inline std::function<void(const std::string &)> reportNote =
    [](const std::string &) {};

struct Graph
{
    Graph() = default;
    /** `weights` is empty, or has one for each edge. */
    Graph(uint64_t vertices, const std::vector<Edge> &edges,
          const std::vector<int32_t> &weights);

    uint64_t
    vertices() const
    {
        return offsets.size() - 1;
    }

    uint64_t
    degree(uint64_t v) const
    {
        return offsets[v + 1] - offsets[v];
    }

    /** Sorts each row, and drops loops and all but the lightest duplicate. */
    void tidy();
    /** Whether some edge lacks a reverse of the same weight. */
    bool directed() const;
    /** Returns `source` if it is set, or a vertex in the large component. */
    uint64_t chooseSource() const;
    /** Gives an unweighted graph weights of 1 to 255, alike both ways. */
    void weigh();

    Graph reversed() const;
    Graph symmetrized() const;
    /** Degree-based grouping: 8 stable groups, highest out-degree first. */
    Graph grouped() const;

    std::vector<uint64_t> offsets;
    std::vector<uint32_t> neighbours;
    std::vector<int32_t> weights;
    std::optional<uint64_t> source;
};

struct Recipe
{
    bool uniform;
    unsigned scale;
    uint64_t degree;
    uint64_t seed;
};

Graph generate(const Recipe &recipe);

/** @param format el, wel, gr, graph or mtx. */
Graph readText(std::istream &in, const std::string &format,
               const Options &options = {});
/** @param format sg, wsg or csr. */
Graph readBinary(std::istream &in, const std::string &format);
/** The folder of arrays that the PCC paper's artifact uses. */
Graph readArtifact(const std::string &folder);
/** @param format sg, wsg, csr, el or wel. */
void write(const Graph &graph, std::ostream &out, const std::string &format);

/** The size of what is left to read. */
uint64_t bytesLeft(std::istream &in);

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_GRAPH_HH
