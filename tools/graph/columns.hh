// Chooses the columns of an edge list that hold the vertices and the weight:
// by the user's keys, then by the header's names, and last by their places.

#ifndef PCCSIM_TOOLS_GRAPH_COLUMNS_HH
#define PCCSIM_TOOLS_GRAPH_COLUMNS_HH

#include "tools/graph/table.hh"

namespace graphs
{

struct Columns
{
    /** @param weighted Whether the file is known to hold weights. */
    Columns(const Table &table, const Options &options, bool weighted);

    size_t from = 0;
    size_t to = 1;
    std::optional<size_t> weight;
    /** Gephi's column, which says "Directed" or "Undirected". */
    std::optional<size_t> type;
    /** Whether only their places, and no name or key, chose the vertices. */
    bool guessed = false;
    /** Whether the ends are named as two kinds of thing, as user and movie. */
    bool twoKinds = false;
};

/** Whether these name both an edge's source and its target. */
bool namesEnds(const std::vector<std::string> &names);
bool isKnownName(const std::string &name);

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_COLUMNS_HH
