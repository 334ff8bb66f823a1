// Generates undirected random graphs with shuffled vertex numbers. Kronecker
// graphs use Graph500's probabilities. The edges are generated twice rather
// than stored, which halves the memory.

#include <algorithm>
#include <numeric>

#include "splitmix.h"
#include "tools/graph/graph.hh"
#include "tools/graph/memory.hh"

namespace graphs
{

namespace
{

Edge
kroneckerEdge(unsigned scale, uint64_t &state)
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

Edge
uniformEdge(unsigned scale, uint64_t &state)
{
    const uint64_t bits = random_next(&state);
    const uint64_t mask = (uint64_t{1} << scale) - 1;
    return {bits & mask, bits >> 32 & mask};
}

/** Calls visit(from, to) for both directions of every edge but loops. */
template <class Visit>
void
forEachEdge(const Recipe &recipe, double share_before, Visit visit)
{
    auto [uniform, scale, degree, seed] = recipe;
    std::vector<uint32_t> names(uint64_t{1} << scale);
    std::iota(names.begin(), names.end(), 0);
    for (uint64_t i = names.size() - 1; i > 0; i--)
        std::swap(names[i], names[random_below(&seed, i + 1)]);

    // In batches, so that the cache misses of many edges overlap.
    const uint64_t total = degree << scale;
    std::vector<Edge> batch;
    for (uint64_t done = 0; done < total; done += batch.size()) {
        if (done % (1 << 22) == 0)
            reportShare(share_before + 0.3 * static_cast<double>(done) /
                                           static_cast<double>(total));
        batch.resize(std::min<uint64_t>(total - done, 4096));
        for (Edge &edge : batch)
            edge = uniform ? uniformEdge(scale, seed)
                           : kroneckerEdge(scale, seed);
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

} // namespace

Graph
generate(const Recipe &recipe)
{
    requireRoom(uint64_t{1} << recipe.scale, 2 * recipe.degree << recipe.scale,
                false);
    Graph graph;
    auto &offsets = graph.offsets;
    offsets.resize((uint64_t{1} << recipe.scale) + 1);
    forEachEdge(recipe, 0, [&](uint32_t from, uint32_t) { offsets[from]++; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    graph.neighbours.resize(offsets.back());
    forEachEdge(recipe, 0.3, [&](uint32_t from, uint32_t to) {
        graph.neighbours[--offsets[from]] = to;
    });
    graph.tidy();
    return graph;
}

} // namespace graphs
