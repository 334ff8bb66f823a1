// kronecker SCALE DEGREE SEED FILE
//
// Writes an undirected Kronecker graph with Graph500's probabilities, shuffled
// vertex numbers and no loops or duplicates. Prints the share done as it goes.
// Edges are generated twice rather than stored, which halves the memory.

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "csr.h"
#include "splitmix.h"

namespace
{

struct Graph
{
    std::vector<uint64_t> offsets;
    std::vector<uint32_t> neighbours;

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
};

using Edge = std::pair<uint32_t, uint32_t>;

Edge
randomEdge(unsigned scale, uint64_t &state)
{
    // A, A + B and A + B + C, for A = 0.57 and B = C = 0.19.
    constexpr uint32_t a = 0.57 * 0x1p32;
    constexpr uint32_t ab = 0.76 * 0x1p32;
    constexpr uint32_t abc = 0.95 * 0x1p32;
    Edge edge{};
    uint64_t bits = 0;
    for (unsigned level = 0; level < scale; level++) {
        bits = level % 2 ? bits >> 32 : random_next(&state);
        const auto draw = static_cast<uint32_t>(bits);
        edge.first = edge.first << 1 | (draw >= ab);
        edge.second =
            edge.second << 1 | ((draw >= a) ^ (draw >= ab) ^ (draw >= abc));
    }
    return edge;
}

/** Calls visit(from, to) for both directions of every edge but loops. */
template <class Visit>
void
forEachEdge(unsigned scale, uint64_t degree, uint64_t seed,
            double share_before, Visit visit)
{
    std::vector<uint32_t> names(uint64_t{1} << scale);
    std::iota(names.begin(), names.end(), 0);
    for (uint64_t i = names.size() - 1; i > 0; i--)
        std::swap(names[i], names[random_below(&seed, i + 1)]);

    // In batches, so that the cache misses of many edges overlap.
    const uint64_t total = degree << scale;
    std::vector<Edge> batch;
    for (uint64_t done = 0; done < total; done += batch.size()) {
        if (done % (1 << 22) == 0)
            std::cout << share_before + 0.3 * static_cast<double>(done) /
                                            static_cast<double>(total)
                      << std::endl;
        batch.resize(std::min<uint64_t>(total - done, 4096));
        for (Edge &edge : batch)
            edge = randomEdge(scale, seed);
        for (Edge &edge : batch)
            edge = {names[edge.first], names[edge.second]};
        for (const auto &[u, v] : batch) {
            if (u != v) {
                visit(u, v);
                visit(v, u);
            }
        }
    }
}

Graph
generate(unsigned scale, uint64_t degree, uint64_t seed)
{
    Graph graph;
    auto &offsets = graph.offsets;
    auto &neighbours = graph.neighbours;
    offsets.resize((uint64_t{1} << scale) + 1);
    forEachEdge(scale, degree, seed, 0,
                [&](uint32_t from, uint32_t) { offsets[from]++; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    neighbours.resize(offsets.back());
    forEachEdge(scale, degree, seed, 0.3, [&](uint32_t from, uint32_t to) {
        neighbours[--offsets[from]] = to;
    });

    uint64_t kept = 0;
    for (uint64_t v = 0; v < graph.vertices(); v++) {
        if (v % (1 << 18) == 0)
            std::cout << 0.6 + 0.3 * static_cast<double>(v) /
                                   static_cast<double>(graph.vertices())
                      << std::endl;
        uint32_t *first = neighbours.data() + offsets[v];
        uint32_t *last = neighbours.data() + offsets[v + 1];
        std::sort(first, last);
        last = std::unique(first, last);
        offsets[v] = kept;
        while (first != last)
            neighbours[kept++] = *first++;
    }
    offsets.back() = kept;
    neighbours.resize(kept);
    return graph;
}

/** An ordinary vertex that is sure to lie in the large component. */
uint64_t
chooseSource(const Graph &graph)
{
    uint64_t hub = 0;
    for (uint64_t v = 0; v < graph.vertices(); v++)
        hub = graph.degree(v) > graph.degree(hub) ? v : hub;
    return graph.degree(hub) ? graph.neighbours[graph.offsets[hub]] : 0;
}

/** Searches bottom-up, so that it shares no logic with the guest's BFS. */
uint64_t
hashOfDepths(const Graph &graph, uint64_t source)
{
    std::vector<uint64_t> depths(graph.vertices(), CSR_UNREACHED);
    depths[source] = 0;
    for (uint64_t depth = 0, found = 1; found; depth++) {
        found = 0;
        for (uint64_t v = 0; v < graph.vertices(); v++) {
            const uint32_t *first = graph.neighbours.data() + graph.offsets[v];
            if (depths[v] == CSR_UNREACHED &&
                std::any_of(first, first + graph.degree(v),
                            [&](uint32_t u) { return depths[u] == depth; })) {
                depths[v] = depth + 1;
                found++;
            }
        }
    }
    return std::accumulate(depths.begin(), depths.end(), uint64_t{0},
                           csr_hash);
}

void
write(const Graph &graph, const char *path)
{
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out.open(path, std::ios::binary);
    const auto put = [&](const void *data, size_t bytes) {
        out.write(static_cast<const char *>(data),
                  static_cast<std::streamsize>(bytes));
    };

    const uint64_t source = chooseSource(graph);
    const csr_header header = {CSR_MAGIC, graph.vertices(),
                               graph.neighbours.size(), source,
                               hashOfDepths(graph, source)};
    put(&header, sizeof(header));
    put(graph.offsets.data(), graph.offsets.size() * sizeof(uint64_t));
    std::array<uint64_t, 1 << 14> wide{};
    for (uint64_t i = 0; i < header.edges; i += wide.size()) {
        const size_t count = std::min<size_t>(wide.size(), header.edges - i);
        std::copy_n(&graph.neighbours[i], count, wide.begin());
        put(wide.data(), count * sizeof(uint64_t));
    }
    out.close();
}

} // namespace

int
main(int argc, char **argv)
{
    try {
        if (argc != 5 || std::stoul(argv[1]) > 31)
            throw std::invalid_argument("give SCALE (to 31) DEGREE SEED FILE");
        write(generate(std::stoul(argv[1]), std::stoull(argv[2]),
                       std::stoull(argv[3])),
              argv[4]);
    } catch (const std::bad_alloc &) {
        std::cerr << "kronecker: this machine has too little memory\n";
        return 1;
    } catch (const std::ios::failure &) {
        std::cerr << "kronecker: cannot write the graph; is the disk full?\n";
        return 1;
    } catch (const std::exception &error) {
        std::cerr << "kronecker: " << error.what() << '\n';
        return 1;
    }
    return 0;
}
