// Turns the 64-bit IDs of an edge list into vertex numbers.

#ifndef PCCSIM_TOOLS_GRAPH_IDS_HH
#define PCCSIM_TOOLS_GRAPH_IDS_HH

#include <algorithm>
#include <unordered_map>

#include "tools/graph/graph.hh"

namespace graphs
{

class Ids
{
  public:
    /** Returns the ID itself, or a number that stands for a very large one. */
    uint32_t
    note(uint64_t id)
    {
        if (id < maxVertices) {
            if (id >= used.size())
                used.resize(id + 1);
            small += !used[id];
            used[id] = true;
            return id;
        }
        return large.emplace(id, maxVertices + large.size()).first->second;
    }

    /**
     * Closes the gaps, in order, if most IDs are unused.
     * @param ends The ends of each edge that hold these IDs.
     * @return The number of vertices.
     */
    uint64_t
    compact(std::vector<Edge> &edges,
            std::initializer_list<uint32_t Edge::*> ends) const
    {
        if (large.empty() && 2 * small >= used.size())
            return used.size();
        std::unordered_map<uint32_t, uint32_t> names;
        for (auto at = used.begin();
             (at = std::find(at, used.end(), true)) != used.end(); ++at)
            names.emplace(at - used.begin(), names.size());
        std::vector<std::pair<uint64_t, uint32_t>> rest(large.begin(),
                                                        large.end());
        std::sort(rest.begin(), rest.end());
        for (const auto &[id, number] : rest)
            names.emplace(number, names.size());
        for (Edge &edge : edges) {
            for (const auto end : ends)
                edge.*end = names[edge.*end];
        }
        return names.size();
    }

  private:
    std::vector<bool> used;
    uint64_t small = 0;
    std::unordered_map<uint64_t, uint32_t> large;
};

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_IDS_HH
