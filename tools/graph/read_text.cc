// Reads the text formats that state their own size: DIMACS, METIS and Matrix
// Market. It passes edge lists on to their reader.
//
// To add a text format, write its reader here and give it a branch in
// readText(). Then name its suffix in scripts/pccsim/inputs/graph_files.py.

#include <sstream>

#include "tools/graph/edges.hh"

namespace graphs
{

namespace
{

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

/** Takes vertices that count from 1, and perhaps a weight after them. */
void
addArc(Edges &all, size_t first, bool weighted)
{
    const Lines &lines = all.lines;
    lines.expectWords(first + 2 + weighted);
    all.ends.emplace_back(lines.whole(first, 1, all.vertices) - 1,
                          lines.whole(first + 1, 1, all.vertices) - 1);
    if (weighted)
        all.addWeight(lines.word(first + 2));
}

Graph
finish(Edges &all, uint64_t claimed)
{
    if (all.ends.size() != claimed)
        all.lines.fail(
            "the file ends after " + std::to_string(all.ends.size()) +
            " edges, and its header says " + std::to_string(claimed));
    return all.build();
}

Graph
readDimacs(Lines &lines, Edges &all)
{
    uint64_t claimed = 0;
    while (lines.next()) {
        if (lines.words[0] == "p" && !all.vertices) {
            all.vertices = vertexCount(lines, 2);
            claimed = edgeCount(lines, 3);
            all.reserve(claimed, true);
        } else if (lines.words[0] == "a" && all.vertices) {
            addArc(all, 1, true);
        } else if (lines.words[0][0] != 'c') {
            lines.fail(all.vertices ? "expected 'a FROM TO WEIGHT'"
                                    : "expected 'p sp VERTICES EDGES'");
        }
    }
    if (!all.vertices)
        lines.fail("there is no line 'p sp VERTICES EDGES'");
    return finish(all, claimed);
}

/** As GAP reads it: format 100 means no weights of any kind. */
Graph
readMetis(Lines &lines, Edges &all)
{
    lines.next();
    all.vertices = vertexCount(lines, 0);
    const uint64_t claimed = edgeCount(lines, 1);
    const uint64_t format = lines.words.size() > 2 ? lines.whole(2) : 0;
    if (format > 1 && format != 100)
        lines.fail("only METIS formats 0, 1 and 100 can be read");
    all.reserve(std::min(2 * claimed, lines.bytes / 2), format == 1);
    uint64_t v = 0;
    for (; lines.next(v >= all.vertices); v++) {
        if (v >= all.vertices)
            lines.fail("there are more rows than the header's vertices");
        for (size_t i = 0; i < lines.words.size(); i++) {
            all.ends.emplace_back(v, lines.whole(i, 1, all.vertices) - 1);
            if (format == 1)
                all.addWeight(lines.word(++i));
        }
    }
    // The last row may be empty, and an editor may have dropped its newline.
    if (v + 1 < all.vertices)
        lines.fail("the file ends after " + std::to_string(v) + " of its " +
                   std::to_string(all.vertices) + " rows");
    // METIS counts an undirected edge once, and GAP's own files count arcs.
    const bool once = all.ends.size() == 2 * claimed;
    return finish(all, once ? 2 * claimed : claimed);
}

/**
 * The rest of the line that starts with "%%MatrixMarket", if the opening
 * comments have one. Network Repository writes it with one percent sign.
 */
std::optional<std::string>
findBanner(Lines &lines)
{
    constexpr std::string_view name = "matrixmarket";
    while (lines.nextRaw() && (lines.split(), lines.words.empty())) {
        const std::string text = lowered(trimmed(lines.text, "% \t,;\""));
        if (startsWith(text, name))
            return text.substr(name.size());
    }
    return std::nullopt;
}

Graph
readMatrixMarket(Lines &lines, Edges &all, const std::string &banner)
{
    std::string object, layout, field, symmetry;
    std::istringstream(banner) >> object >> layout >> field >> symmetry;
    all.mirrored = symmetry == "symmetric" || symmetry == "skew-symmetric";
    if (layout != "coordinate" || field == "complex" ||
        (!all.mirrored && symmetry != "general"))
        lines.fail(
            "expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY' "
            "for a matrix that is not complex" +
            (banner.empty() ? advice(":format=el", "if it is an edge list")
                            : ""));
    lines.next();
    all.vertices = vertexCount(lines, 0);
    if (lines.whole(1) != all.vertices)
        lines.fail("the matrix is not square");
    const uint64_t claimed = edgeCount(lines, 2);
    all.reserve(claimed, field != "pattern");
    while (lines.next())
        addArc(all, 0, field != "pattern");
    return finish(all, claimed);
}

} // namespace

Graph
readText(std::istream &in, const std::string &format, const Options &options)
{
    Lines lines(in);
    if (!lines.bytes)
        throw std::invalid_argument("the file is empty");
    const auto banner = findBanner(lines);
    if (!banner && (format == "el" || format == "wel"))
        return readEdgeList(lines, format == "wel", options);
    options.refuseEdgeListKeys();
    Edges all(lines, options);
    if (banner || format == "mtx")
        return readMatrixMarket(lines, all, banner.value_or(""));
    lines.rewind();
    if (format == "gr")
        return readDimacs(lines, all);
    if (format == "graph")
        return readMetis(lines, all);
    throw std::invalid_argument("no reader knows the format " + format);
}

} // namespace graphs
