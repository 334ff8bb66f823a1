// Reads an edge list's rows into a graph, and refuses one that is ambiguous.

#include "tools/graph/claims.hh"
#include "tools/graph/columns.hh"
#include "tools/graph/edges.hh"
#include "tools/graph/ids.hh"
#include "tools/graph/shape.hh"

namespace graphs
{

namespace
{

bool
chosen(const std::string &key, bool otherwise)
{
    return key.empty() ? otherwise : key == "yes";
}

uint64_t
vertexIn(const Lines &lines, std::string_view cell, const char *end,
         const Claims &claims)
{
    if (cell.empty())
        lines.fail(std::string("the ") + end + " is empty");
    const uint64_t id = lines.wholeOf(cell);
    if (claims.konect && !id)
        lines.fail("KONECT counts vertices from 1, and this one is 0" +
                   advice(":header=none", "to ignore the banner"));
    return id - claims.konect;
}

/** Numbers a bipartite graph's targets after its sources. */
uint64_t
numberSides(const Ids &sources, const Ids &targets, std::vector<Edge> &edges)
{
    const uint64_t first = sources.compact(edges, {&Edge::first});
    const uint64_t second = targets.compact(edges, {&Edge::second});
    for (Edge &edge : edges)
        edge.second += first;
    return first + second;
}

/** In KONECT's files a time may follow the weight, which is always third. */
Options
withKonectsWeight(Options options, const Claims &claims, const Table &table)
{
    if (claims.kind == "dynamic" && options.from.empty())
        throw std::invalid_argument(
            "this KONECT file both adds and removes edges" +
            advice(":from=1:to=2", "to read every row as an edge"));
    if (claims.konect && options.weight.empty()) {
        const bool weighted = claims.kind != "unweighted" &&
                              claims.kind.find("weighted") != claims.kind.npos;
        options.weight = weighted && table.filled() > 2 ? "3" : "none";
    }
    return options;
}

} // namespace

Graph
readEdgeList(Lines &lines, bool weighted, const Options &options)
{
    const uint64_t estimate = lines.estimateCount();
    Table table(lines, options);
    const Claims claims(table.comments);
    const Columns columns(
        table, weighted ? options : withKonectsWeight(options, claims, table),
        weighted);
    if (options.bipartite.empty() &&
        (claims.mentionsBipartite || columns.twoKinds))
        throw std::invalid_argument(
            "the top of the file suggests two kinds of vertex" +
            advice(":bipartite=yes", "if each column has its own numbering, "
                                     "or :bipartite=no if they share one"));
    const bool bipartite = chosen(options.bipartite, claims.bipartite);
    const bool watched = columns.guessed && !claims.konect;
    const bool typed = columns.type && options.undirected.empty();

    Edges edges(lines, options);
    edges.mirrored =
        chosen(options.undirected, claims.undirected.value_or(bipartite));
    edges.reserve(estimate, columns.weight.has_value());
    Ids ids[2];
    Shape shape;
    do {
        const auto from =
            vertexIn(lines, table[columns.from], "source", claims);
        const auto to = vertexIn(lines, table[columns.to], "target", claims);
        for (size_t i = 0; columns.guessed && i < columns.to; i++) {
            if (i != columns.from && !table[i].empty())
                lines.fail("column " + std::to_string(i + 1) +
                           " is filled here, and empty in the first row" +
                           advice(":from=COLUMN:to=COLUMN"));
        }
        if (watched)
            shape.see(table, from, to);
        const uint32_t source = ids[0].note(from);
        edges.ends.emplace_back(source, ids[bipartite].note(to));
        if (columns.weight)
            edges.addWeight(table[*columns.weight], table.separator);
        if (typed && !bipartite &&
            lowered(table[*columns.type]) == "undirected")
            edges.addReverse(edges.ends.size() - 1);
    } while (table.nextRow());

    if (watched && options.header.empty())
        shape.checkFirstRow();
    if (watched && !weighted)
        shape.checkColumns();
    // SNAP counts an undirected edge once in some files, and twice in others.
    if (const uint64_t rows = edges.ends.size();
        rows < claims.edges && 2 * rows != claims.edges)
        reportNote("the file has " + std::to_string(rows) +
                   " edges, and its comments say " +
                   std::to_string(claims.edges) + "; it may be cut short");
    edges.vertices =
        bipartite ? numberSides(ids[0], ids[1], edges.ends)
                  : ids[0].compact(edges.ends, {&Edge::first, &Edge::second});
    if (edges.vertices > maxVertices)
        lines.fail("the graph has too many vertices");
    Graph graph = edges.build();
    if (claims.mentionsUndirected && !claims.undirected.has_value() &&
        options.undirected.empty() && graph.directed())
        throw std::invalid_argument(
            "a comment says 'undirected', but some edges have no reverse" +
            advice(":undirected=yes or :undirected=no"));
    return graph;
}

} // namespace graphs
