// The graph tool, which reads or generates a graph, changes it and writes it.
//
//     graph-tool FORMAT INPUT FORMAT OUTPUT [STEP|KEY=VALUE]...
//
// scripts/pccsim/inputs/graphs.py drives this. For the formats kron and
// uniform, the input is "SCALE DEGREE SEED"; the output format json is a
// description. The steps are symmetrize, group, weigh and unweigh. The keys
// are those of options.hh, and memory=BYTES. The tool prints the share done
// and its notes as it goes, and any error last.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tools/graph/graph.hh"
#include "tools/graph/memory.hh"

using namespace graphs;

namespace
{

Graph
obtain(const std::string &format, const std::string &input,
       const Options &options)
{
    if (format == "kron" || format == "uniform") {
        Recipe recipe{format == "uniform", 0, 0, 0};
        std::istringstream(input) >> recipe.scale >> recipe.degree >>
            recipe.seed;
        return generate(recipe);
    }
    const bool binary = format == "sg" || format == "wsg" || format == "csr";
    if (binary || format == "artifact")
        options.refuseEdgeListKeys();
    if (format == "artifact")
        return readArtifact(input);
    std::ifstream in(input, std::ios::binary);
    if (!in)
        throw std::invalid_argument("it cannot be read");
    return binary ? readBinary(in, format) : readText(in, format, options);
}

void
describe(const Graph &graph, std::ostream &out)
{
    uint64_t most = 0;
    uint64_t none = 0;
    for (uint64_t v = 0; v < graph.vertices(); v++) {
        most = std::max(most, graph.degree(v));
        none += !graph.degree(v);
    }
    out << std::boolalpha << "{\"vertices\":" << graph.vertices()
        << ",\"directed_edges\":" << graph.neighbours.size()
        << ",\"directed\":" << graph.directed()
        << ",\"weighted\":" << !graph.weights.empty()
        << ",\"highest_out_degree\":" << most
        << ",\"vertices_with_no_out_edge\":" << none
        << ",\"source\":" << graph.chooseSource() << "}\n";
}

void
run(const std::vector<std::string> &words)
{
    Options options;
    std::vector<std::string> steps;
    for (size_t i = 4; i < words.size(); i++) {
        if (!words[i].rfind("memory=", 0))
            budget.bytes = std::stoull(words[i].substr(7));
        else if (words[i].find('=') != std::string::npos)
            options.set(words[i]);
        else
            steps.push_back(words[i]);
    }
    const auto planned = [&](const char *step) {
        return std::count(steps.begin(), steps.end(), step) > 0;
    };
    budget.willWeigh = planned("weigh");
    budget.copies = planned("symmetrize") ? 2 : planned("group");
    // Weights that will be dropped need not be read, and so cannot be refused.
    if (planned("unweigh"))
        options.weight = "none";

    Graph graph = obtain(words.at(0), words.at(1), options);
    if (options.weight == "none")
        graph.weights = std::vector<int32_t>();
    for (const std::string &step : steps) {
        if (step == "symmetrize")
            graph = graph.symmetrized();
        else if (step == "group")
            graph = graph.grouped();
        else if (step == "weigh")
            graph.weigh();
    }
    std::ofstream out;
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out.open(words.at(3), std::ios::binary);
    if (words[2] == "json")
        describe(graph, out);
    else
        write(graph, out, words[2]);
    out.close();
}

} // namespace

int
main(int argc, char **argv)
{
    try {
        reportShare = [](double share) { std::cout << share << std::endl; };
        reportNote = [](const std::string &text) {
            std::cout << "note: " << text << std::endl;
        };
        run({argv + 1, argv + argc});
        return 0;
    } catch (const std::bad_alloc &) {
        std::cout << "error: this computer has too little memory\n";
    } catch (const std::ios::failure &) {
        std::cout << "error: cannot write the graph; is the disk full?\n";
    } catch (const std::exception &error) {
        std::cout << "error: " << error.what() << '\n';
    }
    return 1;
}
