// Reads an edge list as a table: its comments, its header and its rows. Unlike
// the words of a line, the cells of a row keep their places if some are empty.

#ifndef PCCSIM_TOOLS_GRAPH_TABLE_HH
#define PCCSIM_TOOLS_GRAPH_TABLE_HH

#include "tools/graph/lines.hh"

namespace graphs
{

class Table
{
  public:
    /** Reads up to the first edge, which it leaves in `cells`. */
    Table(Lines &lines, const Options &options);

    bool nextRow();

    /** The cell at this place, which is empty beyond the row's end. */
    std::string_view
    operator[](size_t place) const
    {
        return place < cells.size() ? cells[place] : std::string_view();
    }

    /** The number of cells up to the last one that is not empty. */
    size_t filled() const;

    /** The comments above the first edge. */
    std::vector<std::string> comments;
    /** One name for each column, or none if the file has no header. */
    std::vector<std::string> names;
    std::vector<std::string_view> cells;
    /** A space means that the cells are the line's words. */
    char separator = ' ';

  private:
    bool nextLine();
    void split(char at, size_t columns);
    uint64_t findHeader();
    void takeNames(const std::string &text, bool commented);

    Lines &lines;
    const Options &options;
    std::string header;
    /** A row has from `least` to `most` cells, apart from empty last ones. */
    size_t least = 0;
    size_t most = 0;
    uint64_t rows = 0;
};

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_TABLE_HH
