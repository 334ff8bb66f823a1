// Edge lists, DIMACS, METIS and Matrix Market.

#include <sstream>
#include <unordered_map>

#include "disk-images/tools/lines.hh"

namespace graphs
{

namespace
{

std::string
lowered(std::string text)
{
    for (char &c : text)
        c = static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
    return text;
}

/** Vertices with no edge take no text, so a header's count needs a bound. */
uint64_t
vertexCount(const Lines &lines, size_t index)
{
    const uint64_t count = lines.whole(index, 1, maxVertices);
    if (count > (1 << 20) + 16 * lines.bytes)
        lines.fail("the header claims more vertices than the file could hold");
    return count;
}

uint64_t
edgeCount(const Lines &lines, size_t index)
{
    const uint64_t count = lines.whole(index);
    if (count > lines.bytes / 2)
        lines.fail("the header claims more edges than the file could hold");
    return count;
}

struct Collector
{
    /** Takes vertices that count from 1, and perhaps a weight after them. */
    void
    addArc(const Lines &lines, size_t first, bool weighted)
    {
        lines.expectWords(first + 2 + weighted);
        edges.emplace_back(lines.whole(first, 1, vertices) - 1,
                           lines.whole(first + 1, 1, vertices) - 1);
        if (weighted)
            weights.push_back(lines.weight(first + 2));
    }

    Graph
    finish(const Lines &lines, uint64_t claimed) const
    {
        if (edges.size() != claimed)
            lines.fail("the file ends after " + std::to_string(edges.size()) +
                       " edges, and its header says " +
                       std::to_string(claimed));
        return {vertices, edges, weights};
    }

    uint64_t vertices = 0;
    std::vector<Edge> edges;
    std::vector<int32_t> weights;
};

/** Any 64-bit IDs. Those that are too large get numbers that stand for them.
 */
class Ids
{
  public:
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

    /** Closes the gaps, in order, if most IDs are unused. Returns the count.
     */
    uint64_t
    compact(std::vector<Edge> &edges) const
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
        for (Edge &edge : edges)
            edge = {names[edge.first], names[edge.second]};
        return names.size();
    }

  private:
    std::vector<bool> used;
    uint64_t small = 0;
    std::unordered_map<uint64_t, uint32_t> large;
};

bool
isHeaderRow(const Lines &lines)
{
    return std::all_of(
        lines.words.begin(), lines.words.end(), [](std::string_view word) {
            return std::isalpha(static_cast<uint8_t>(word[0])) != 0;
        });
}

/** Whether a header row puts an edge's end before its start. */
bool
namesTargetFirst(const Lines &lines)
{
    const std::string name = lowered(std::string(lines.words[0]));
    return name == "to" || !name.rfind("tonode", 0) || !name.rfind("dst", 0) ||
           !name.rfind("dest", 0) || !name.rfind("target", 0);
}

Graph
readEdgeList(Lines &lines, bool weighted)
{
    Collector all;
    Ids ids;
    size_t columns = 0;
    bool swapped = false;
    while (lines.next()) {
        if (!columns && isHeaderRow(lines)) {
            swapped = namesTargetFirst(lines);
            continue;
        }
        if (!columns)
            columns = weighted ? 3 : std::max<size_t>(lines.words.size(), 2);
        lines.expectWords(columns);
        const uint32_t from = ids.note(lines.whole(swapped));
        all.edges.emplace_back(from, ids.note(lines.whole(!swapped)));
        if (weighted)
            all.weights.push_back(lines.weight(2));
    }
    if (all.edges.empty())
        lines.fail("the file holds no edges");
    all.vertices = ids.compact(all.edges);
    return all.finish(lines, all.edges.size());
}

Graph
readDimacs(Lines &lines)
{
    Collector all;
    uint64_t claimed = 0;
    while (lines.next()) {
        if (lines.words[0] == "p" && !all.vertices) {
            all.vertices = vertexCount(lines, 2);
            claimed = edgeCount(lines, 3);
        } else if (lines.words[0] == "a" && all.vertices) {
            all.addArc(lines, 1, true);
        } else if (lines.words[0][0] != 'c') {
            lines.fail(all.vertices ? "expected 'a FROM TO WEIGHT'"
                                    : "expected 'p sp VERTICES EDGES'");
        }
    }
    if (!all.vertices)
        lines.fail("there is no line 'p sp VERTICES EDGES'");
    return all.finish(lines, claimed);
}

/** As GAP reads it: format 100 means no weights of any kind. */
Graph
readMetis(Lines &lines)
{
    Collector all;
    lines.next();
    all.vertices = vertexCount(lines, 0);
    const uint64_t claimed = edgeCount(lines, 1);
    const uint64_t format = lines.words.size() > 2 ? lines.whole(2) : 0;
    if (format > 1 && format != 100)
        lines.fail("only METIS formats 0, 1 and 100 can be read");
    uint64_t v = 0;
    for (; lines.next(v >= all.vertices); v++) {
        if (v >= all.vertices)
            lines.fail("there are more rows than the header's vertices");
        for (size_t i = 0; i < lines.words.size(); i++) {
            all.edges.emplace_back(v, lines.whole(i, 1, all.vertices) - 1);
            if (format == 1)
                all.weights.push_back(lines.weight(++i));
        }
    }
    // The last row may be empty, and an editor may have dropped its newline.
    if (v + 1 < all.vertices)
        lines.fail("the file ends after " + std::to_string(v) + " of its " +
                   std::to_string(all.vertices) + " rows");
    // METIS counts an undirected edge once, and GAP's own files count arcs.
    const bool once = all.edges.size() == 2 * claimed;
    return all.finish(lines, once ? 2 * claimed : claimed);
}

Graph
readMatrixMarket(Lines &lines)
{
    while (lines.nextRaw() &&
           lines.text.find_first_not_of(" \t") == std::string::npos) {
    }
    std::istringstream banner(lowered(lines.text));
    std::string word[5];
    for (std::string &each : word)
        banner >> each;
    const std::string &field = word[3];
    const bool mirrored =
        word[4] == "symmetric" || word[4] == "skew-symmetric";
    if (word[0] != "%%matrixmarket" || word[2] != "coordinate" ||
        field == "complex" || (!mirrored && word[4] != "general"))
        lines.fail(
            "expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY' "
            "for a matrix that is not complex");

    Collector all;
    lines.next();
    all.vertices = vertexCount(lines, 0);
    if (lines.whole(1) != all.vertices)
        lines.fail("the matrix is not square");
    const uint64_t claimed = edgeCount(lines, 2);
    while (lines.next())
        all.addArc(lines, 0, field != "pattern");
    const Graph graph = all.finish(lines, claimed);
    return mirrored ? graph.symmetrized() : graph;
}

} // namespace

Graph
readText(std::istream &in, const std::string &format)
{
    Lines lines(in);
    if (format == "gr")
        return readDimacs(lines);
    if (format == "graph")
        return readMetis(lines);
    if (format == "mtx")
        return readMatrixMarket(lines);
    return readEdgeList(lines, format == "wel");
}

} // namespace graphs
