// Collects the edges of a text file and builds their graph. The weights become
// the 32-bit whole numbers that the kernels use, in the same proportions.

#ifndef PCCSIM_TOOLS_GRAPH_EDGES_HH
#define PCCSIM_TOOLS_GRAPH_EDGES_HH

#include "tools/graph/lines.hh"

namespace graphs
{

struct Edges
{
    Edges(const Lines &lines, const Options &options)
        : lines(lines), options(options)
    {}

    /** Refuses a graph that is too large. Call it before reading an edge. */
    void reserve(uint64_t count, bool weighted);
    /** Takes the last edge's weight from a cell of the current line. */
    void addWeight(std::string_view cell, char separator = ' ');
    void addReverse(size_t index);
    Graph build();

    const Lines &lines;
    const Options &options;
    uint64_t vertices = 0;
    /** Whether every edge also stands for its reverse. */
    bool mirrored = false;
    std::vector<Edge> ends;
    std::vector<double> weights;
};

/** @param weighted Whether the format promises a weight. */
Graph readEdgeList(Lines &lines, bool weighted, const Options &options);

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_EDGES_HH
