// graph-tool FORMAT INPUT FORMAT OUTPUT [symmetrize|group|weigh|unweigh]...
//
// scripts/pccsim/graphs.py drives this. For the formats kron and uniform, the
// input is "SCALE DEGREE SEED"; the output format json is a description. It
// prints the share done as it goes, and any error last.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "disk-images/tools/graph.hh"

using namespace graphs;

namespace
{

Graph
obtain(const std::string &format, const std::string &input)
{
    if (format == "kron" || format == "uniform") {
        Recipe recipe{format == "uniform", 0, 0, 0};
        std::istringstream(input) >> recipe.scale >> recipe.degree >>
            recipe.seed;
        return generate(recipe);
    }
    if (format == "artifact")
        return readArtifact(input);
    std::ifstream in(input, std::ios::binary);
    if (!in)
        throw std::invalid_argument("it cannot be read");
    const bool binary = format == "sg" || format == "wsg" || format == "csr";
    return binary ? readBinary(in, format) : readText(in, format);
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
    Graph graph = obtain(words.at(0), words.at(1));
    for (size_t i = 4; i < words.size(); i++) {
        if (words[i] == "symmetrize")
            graph = graph.symmetrized();
        else if (words[i] == "group")
            graph = graph.grouped();
        else if (words[i] == "weigh")
            graph.weigh();
        else
            graph.weights = {};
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
