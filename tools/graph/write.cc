// Writes a graph as our own CSR, as GAP's serialized graph or as an edge list.

#include <algorithm>
#include <numeric>

#include "csr.h"
#include "tools/graph/graph.hh"

namespace graphs
{

namespace
{

template <class Word>
void
put(std::ostream &out, const Word &word)
{
    if (out.rdbuf()->sputn(reinterpret_cast<const char *>(&word),
                           sizeof(word)) != sizeof(word))
        out.setstate(std::ios::badbit);
}

template <class Items>
void
putWide(std::ostream &out, const Items &items)
{
    for (const uint64_t item : items)
        put(out, item);
}

uint64_t
hashOfDepths(const Graph &graph, uint64_t source)
{
    std::vector<uint64_t> depths(graph.vertices(), CSR_UNREACHED);
    std::vector<uint64_t> queue = {source};
    depths[source] = 0;
    for (size_t head = 0; head < queue.size(); head++) {
        const uint64_t u = queue[head];
        for (uint64_t e = graph.offsets[u]; e < graph.offsets[u + 1]; e++) {
            if (depths[graph.neighbours[e]] == CSR_UNREACHED) {
                depths[graph.neighbours[e]] = depths[u] + 1;
                queue.push_back(graph.neighbours[e]);
            }
        }
    }
    return std::accumulate(depths.begin(), depths.end(), uint64_t{0},
                           csr_hash);
}

void
writeCsr(const Graph &graph, std::ostream &out)
{
    if (std::any_of(graph.weights.begin(), graph.weights.end(),
                    [](int32_t weight) { return weight < 0; }))
        throw std::invalid_argument(
            "shortest paths cannot have negative weights" +
            advice(":weight=none", "to drop them"));
    const uint64_t source = graph.chooseSource();
    put(out, csr_header{CSR_MAGIC, graph.vertices(), graph.neighbours.size(),
                        source, hashOfDepths(graph, source)});
    putWide(out, graph.offsets);
    putWide(out, graph.neighbours);
    putWide(out, graph.weights);
}

void
writeGapArrays(const Graph &graph, std::ostream &out, bool weighted)
{
    putWide(out, graph.offsets);
    for (uint64_t e = 0; e < graph.neighbours.size(); e++) {
        put(out, graph.neighbours[e]);
        if (weighted)
            put(out, graph.weights[e]);
    }
}

void
writeGap(const Graph &graph, std::ostream &out, bool weighted)
{
    const bool directed = graph.directed();
    put(out, directed);
    put(out, graph.neighbours.size());
    put(out, graph.vertices());
    writeGapArrays(graph, out, weighted);
    if (directed)
        writeGapArrays(graph.reversed(), out, weighted);
}

void
writeEdgeList(const Graph &graph, std::ostream &out, bool weighted)
{
    for (uint64_t u = 0; u < graph.vertices(); u++) {
        for (uint64_t e = graph.offsets[u]; e < graph.offsets[u + 1]; e++) {
            out << u << ' ' << graph.neighbours[e];
            if (weighted)
                out << ' ' << graph.weights[e];
            out << '\n';
        }
    }
}

} // namespace

void
write(const Graph &graph, std::ostream &out, const std::string &format)
{
    if (format == "csr")
        writeCsr(graph, out);
    else if (format == "sg" || format == "wsg")
        writeGap(graph, out, format == "wsg");
    else
        writeEdgeList(graph, out, format == "wel");
}

} // namespace graphs
