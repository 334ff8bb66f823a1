// Estimates the memory that a graph will take, so that one which is too large
// for the host is refused before it is read or generated.

#ifndef PCCSIM_TOOLS_GRAPH_MEMORY_HH
#define PCCSIM_TOOLS_GRAPH_MEMORY_HH

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace graphs
{

/** The memory that the tool may use, and what it will do with the graph. */
struct Budget
{
    uint64_t bytes = UINT64_MAX;
    bool willWeigh = false;
    /** How many edges a later step makes of each one, in a second graph. */
    unsigned copies = 0;
};

inline Budget budget;

/** @param listed Whether the edges form a list before they form rows. */
inline void
requireRoom(uint64_t vertices, uint64_t edges, bool weighted,
            bool listed = false)
{
    // An edge takes 4 bytes in a row and 8 in a list. A weight adds 4 to each.
    const double building = !listed ? 0 : weighted ? 20 : 12;
    const double later = weighted || budget.willWeigh ? 8 + 20 * budget.copies
                                                      : 4 + 12 * budget.copies;
    // A vertex has an offset, and a depth and a place in a search's queue.
    const double bytes =
        24 * double(vertices) + std::max(building, later) * double(edges);
    if (bytes > double(budget.bytes))
        throw std::invalid_argument(
            "a graph of about " + std::to_string(edges) + " edges needs " +
            std::to_string(uint64_t(bytes / 0x1p20) + 1) +
            "MiB of memory, and this computer has " +
            std::to_string(budget.bytes >> 20) + "MiB");
}

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_MEMORY_HH
