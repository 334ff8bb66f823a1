// Reads GAP's serialized graphs, our own CSR and the PCC artifact's arrays.

#include <fstream>
#include <utility>

#include "csr.h"
#include "tools/graph/graph.hh"
#include "tools/graph/memory.hh"

namespace graphs
{

namespace
{

class Words
{
  public:
    explicit Words(std::istream &in, std::string name = "")
        : size(bytesLeft(in)), in(*in.rdbuf()), name(std::move(name))
    {}

    [[noreturn]] void
    fail(const std::string &cause) const
    {
        throw std::invalid_argument(name + "offset " + std::to_string(last) +
                                    ": " + cause);
    }

    uint64_t
    take(unsigned width, uint64_t least = 0, uint64_t most = UINT64_MAX)
    {
        uint64_t value = 0;
        last = std::exchange(at, at + width);
        if (in.sgetn(reinterpret_cast<char *>(&value), width) != width)
            fail("the file is cut short");
        if (value < least || value > most)
            fail(std::to_string(value) + " is not from " +
                 std::to_string(least) + " to " + std::to_string(most));
        return value;
    }

    /** Call it before allocating anything that a header asks for. */
    void
    expectSize(__uint128_t bytes) const
    {
        if (bytes != size)
            fail("the header's counts need " +
                 std::string(bytes > size ? "more" : "less") + " than the " +
                 std::to_string(size) + " bytes that the file has");
    }

    const uint64_t size;

  private:
    std::streambuf &in;
    std::string name;
    uint64_t at = 0;
    uint64_t last = 0;
};

void
takeOffsets(Graph &graph, Words &words, unsigned width, uint64_t vertices,
            uint64_t edges)
{
    graph.offsets.reserve(vertices + 1);
    graph.offsets.push_back(words.take(width, 0, 0));
    for (uint64_t v = 1; v <= vertices; v++) {
        const uint64_t least = v == vertices ? edges : graph.offsets.back();
        graph.offsets.push_back(words.take(width, least, edges));
    }
}

/** @param paired Whether a 4-byte weight follows each neighbour. */
void
takeNeighbours(Graph &graph, Words &words, unsigned width, bool paired = false)
{
    const uint64_t edges = graph.offsets.back();
    graph.neighbours.reserve(edges);
    graph.weights.reserve(paired ? edges : 0);
    for (uint64_t e = 0; e < edges; e++) {
        if (e % (1 << 22) == 0)
            reportShare(0.6 * double(e) / double(edges));
        graph.neighbours.push_back(words.take(width, 0, graph.vertices() - 1));
        if (paired)
            graph.weights.push_back(static_cast<int32_t>(words.take(4)));
    }
}

void
takeWeights(Graph &graph, Words &words, unsigned width)
{
    graph.weights.reserve(graph.offsets.back());
    for (uint64_t e = 0; e < graph.offsets.back(); e++)
        graph.weights.push_back(words.take(width, 0, INT32_MAX));
}

void
readGap(Graph &graph, Words &words, bool weighted)
{
    const uint64_t copies = 1 + words.take(1, 0, 1);
    const __uint128_t edges = words.take(8);
    const uint64_t vertices = words.take(8, 1, maxVertices);
    words.expectSize(
        17 + copies * (8 * (vertices + 1) + edges * (weighted ? 8 : 4)));
    requireRoom(vertices, edges, weighted);
    takeOffsets(graph, words, 8, vertices, edges);
    takeNeighbours(graph, words, 4, weighted);
}

void
readCsr(Graph &graph, Words &words)
{
    if (words.take(8) != CSR_MAGIC)
        words.fail("this is not a pccsim graph");
    const uint64_t vertices = words.take(8, 1, maxVertices);
    const __uint128_t edges = words.take(8);
    const __uint128_t plain = sizeof(csr_header) + 8 * (vertices + 1 + edges);
    const bool weighted = words.size > plain;
    words.expectSize(plain + (weighted ? 8 * edges : 0));
    requireRoom(vertices, edges, weighted);
    graph.source = words.take(8, 0, vertices - 1);
    words.take(8);
    takeOffsets(graph, words, 8, vertices, edges);
    takeNeighbours(graph, words, 8);
    if (weighted)
        takeWeights(graph, words, 8);
}

} // namespace

Graph
readBinary(std::istream &in, const std::string &format)
{
    Graph graph;
    Words words(in);
    if (format == "csr")
        readCsr(graph, words);
    else
        readGap(graph, words, format == "wsg");
    graph.tidy();
    return graph;
}

Graph
readArtifact(const std::string &folder)
{
    std::ifstream counts(folder + "/num_nodes_edges.txt");
    uint64_t vertices = 0;
    uint64_t edges = 0;
    if (!(counts >> vertices >> edges) || !vertices || vertices > maxVertices)
        throw std::invalid_argument(
            "num_nodes_edges.txt must give the vertices, and then the edges");
    const bool weighted = std::ifstream(folder + "/edge_values.bin").good();
    requireRoom(vertices, edges, weighted);

    Graph graph;
    const auto read = [&](const std::string &name, uint64_t count, auto take) {
        std::ifstream in(folder + "/" + name, std::ios::binary);
        if (!in)
            throw std::invalid_argument(name + " cannot be read");
        Words words(in, name + ": ");
        const unsigned width = words.size / 8 == count ? 8 : 4;
        words.expectSize(__uint128_t{count} * width);
        take(words, width);
    };
    read("node_array.bin", vertices + 1, [&](Words &words, unsigned width) {
        takeOffsets(graph, words, width, vertices, edges);
    });
    read("edge_array.bin", edges, [&](Words &words, unsigned width) {
        takeNeighbours(graph, words, width);
    });
    if (weighted) {
        read("edge_values.bin", edges, [&](Words &words, unsigned width) {
            takeWeights(graph, words, width);
        });
    }
    graph.tidy();
    return graph;
}

} // namespace graphs
