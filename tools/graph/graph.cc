// Builds a graph's rows of neighbours, and derives other graphs from it.

#include "tools/graph/graph.hh"

#include <algorithm>
#include <numeric>

#include "splitmix.h"

namespace graphs
{

namespace
{

/** Every edge of `graph`, as `change` rewrites it into `copies` edges. */
template <class Change>
Graph
rebuilt(const Graph &graph, uint64_t copies, Change change)
{
    std::vector<Edge> edges;
    std::vector<int32_t> weights;
    edges.reserve(copies * graph.neighbours.size());
    weights.reserve(copies * graph.weights.size());
    for (uint32_t u = 0; u < graph.vertices(); u++) {
        for (uint64_t e = graph.offsets[u]; e < graph.offsets[u + 1]; e++) {
            change(u, graph.neighbours[e], edges);
            if (!graph.weights.empty())
                weights.resize(edges.size(), graph.weights[e]);
        }
    }
    return {graph.vertices(), edges, weights};
}

} // namespace

uint64_t
bytesLeft(std::istream &in)
{
    const auto here = in.tellg();
    const auto end = in.seekg(0, std::ios::end).tellg();
    in.seekg(here);
    return end - here;
}

Graph::Graph(uint64_t vertices, const std::vector<Edge> &edges,
             const std::vector<int32_t> &edge_weights)
    : offsets(vertices + 1), neighbours(edges.size()),
      weights(edge_weights.size())
{
    for (const Edge &edge : edges)
        offsets[edge.first]++;
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    for (uint64_t i = 0; i < edges.size(); i++) {
        const uint64_t at = --offsets[edges[i].first];
        neighbours[at] = edges[i].second;
        if (!weights.empty())
            weights[at] = edge_weights[i];
    }
    tidy();
}

void
Graph::tidy()
{
    const bool weighted = !weights.empty();
    std::vector<std::pair<uint32_t, int32_t>> row;
    uint64_t kept = 0;
    for (uint64_t v = 0; v < vertices(); v++) {
        if (v % (1 << 18) == 0)
            reportShare(0.6 + 0.3 * double(v) / double(vertices()));
        row.clear();
        for (uint64_t e = offsets[v]; e < offsets[v + 1]; e++)
            row.emplace_back(neighbours[e], weighted ? weights[e] : 0);
        std::sort(row.begin(), row.end());
        offsets[v] = kept;
        for (const auto &[to, weight] : row) {
            if (to == v || (kept > offsets[v] && neighbours[kept - 1] == to))
                continue;
            if (weighted)
                weights[kept] = weight;
            neighbours[kept++] = to;
        }
    }
    offsets.back() = kept;
    neighbours.resize(kept);
    weights.resize(weighted ? kept : 0);
}

bool
Graph::directed() const
{
    // Rows are sorted, so each row's reverses turn up in its own order.
    std::vector<uint64_t> next = offsets;
    for (uint64_t u = 0; u < vertices(); u++) {
        for (uint64_t e = offsets[u]; e < offsets[u + 1]; e++) {
            const uint64_t back = next[neighbours[e]]++;
            if (back == offsets[neighbours[e] + 1] || neighbours[back] != u ||
                (!weights.empty() && weights[back] != weights[e]))
                return true;
        }
    }
    return false;
}

uint64_t
Graph::chooseSource() const
{
    if (source)
        return *source;
    uint64_t hub = 0;
    for (uint64_t v = 0; v < vertices(); v++)
        hub = degree(v) > degree(hub) ? v : hub;
    // An ordinary vertex makes a more typical search than the hub does.
    for (uint64_t e = offsets[hub]; e < offsets[hub + 1]; e++) {
        const uint32_t *first = neighbours.data() + offsets[neighbours[e]];
        if (std::binary_search(first, first + degree(neighbours[e]), hub))
            return neighbours[e];
    }
    return hub;
}

void
Graph::weigh()
{
    if (!weights.empty())
        return;
    weights.reserve(neighbours.size());
    for (uint64_t u = 0; u < vertices(); u++) {
        for (uint64_t e = offsets[u]; e < offsets[u + 1]; e++) {
            const uint64_t v = neighbours[e];
            uint64_t state = std::min(u, v) << 32 | std::max(u, v);
            weights.push_back(1 + random_below(&state, 255));
        }
    }
}

Graph
Graph::reversed() const
{
    return rebuilt(*this, 1,
                   [](uint32_t u, uint32_t v, std::vector<Edge> &out) {
                       out.emplace_back(v, u);
                   });
}

Graph
Graph::symmetrized() const
{
    return rebuilt(*this, 2,
                   [](uint32_t u, uint32_t v, std::vector<Edge> &out) {
                       out.insert(out.end(), {{u, v}, {v, u}});
                   });
}

Graph
Graph::grouped() const
{
    const double average = double(neighbours.size()) / double(vertices());
    std::vector<uint32_t> names(vertices(), UINT32_MAX);
    uint32_t next = 0;
    for (const double times : {32., 16., 8., 4., 2., 1., .5, 0.}) {
        for (uint64_t v = 0; v < vertices(); v++) {
            if (names[v] == UINT32_MAX && double(degree(v)) >= times * average)
                names[v] = next++;
        }
    }
    Graph result =
        rebuilt(*this, 1, [&](uint32_t u, uint32_t v, std::vector<Edge> &out) {
            out.emplace_back(names[u], names[v]);
        });
    result.source = names[chooseSource()];
    return result;
}

} // namespace graphs
