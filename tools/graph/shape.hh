// Watches the numbers in a table that has no header, for signs that it is not
// a plain edge list: an adjacency matrix, a first column of row numbers or
// times, or a first row that gives the graph's size.

#ifndef PCCSIM_TOOLS_GRAPH_SHAPE_HH
#define PCCSIM_TOOLS_GRAPH_SHAPE_HH

#include <array>

#include "tools/graph/table.hh"

namespace graphs
{

class Shape
{
  public:
    /** Takes each row in turn, with the two vertices that were read in it. */
    void
    see(const Table &row, uint64_t from, uint64_t to)
    {
        const auto third = asWhole(row[2]);
        if (!rows) {
            width = row.filled();
            top = {from, to, third.value_or(0)};
        } else {
            highestFrom = std::max(highestFrom, from);
            highestTo = std::max(highestTo, to);
        }
        // Seconds since 1970 have been above this since 1973.
        constexpr uint64_t time = 100'000'000;
        times &= from >= time && to < time && third.value_or(time) < time;
        rises &= third && (!rows || from > previous);
        previous = from;
        jumps += to != from + 1 && to + 1 != from;
        binary &= from <= 1 && to <= 1 && third.value_or(2) <= 1;
        emptyDiagonal &= rows >= width || asReal(row[rows]) == 0.0;
        rows++;
    }

    /** Refuses a table whose first two columns may not be the vertices. */
    void
    checkColumns() const
    {
        if (width >= 3 && rows >= 3 &&
            (binary || (rows == width && (width > 4 || emptyDiagonal))))
            throw std::invalid_argument(
                "this looks like an adjacency matrix, which must be saved as "
                "an edge list or as Matrix Market" +
                advice(":from=1:to=2", "if it is an edge list"));
        // The sources of a path or a cycle rise too, but join adjacent IDs.
        if (rows >= 4 && (times || (rises && jumps > 1)))
            throw std::invalid_argument(
                "there is no header, and the first column looks like row "
                "numbers or times" +
                advice(":from=2:to=3",
                       "if it is, or :from=1:to=2 if it holds the sources"));
    }

    /** Refuses a first row like "VERTICES EDGES" or "ROWS COLUMNS EDGES". */
    void
    checkFirstRow() const
    {
        if (rows < 2 || width > 3 || top[0] < highestFrom ||
            top[width == 3] < highestTo)
            return;
        const uint64_t edges = top[width - 1];
        // As an edge, "N N M" is a loop, which is dropped. So it does harm
        // only if the file lacks some of the M edges.
        const bool loop = width == 3 && top[0] == top[1];
        if (loop ? edges >= rows : edges == rows - 1 && rows > 3)
            throw std::invalid_argument(
                "the first line looks like a size, of " +
                std::to_string(edges) + " edges, and " +
                (loop ? "only " : "") + std::to_string(rows - 1) + " follow" +
                advice(":header=skip",
                       "to skip it, or :header=none if it is an edge"));
    }

  private:
    uint64_t rows = 0;
    size_t width = 0;
    std::array<uint64_t, 3> top = {};
    /** These two leave out the first row. */
    uint64_t highestFrom = 0;
    uint64_t highestTo = 0;
    uint64_t previous = 0;
    uint64_t jumps = 0;
    bool times = true;
    bool rises = true;
    bool binary = true;
    bool emptyDiagonal = true;
};

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_SHAPE_HH
