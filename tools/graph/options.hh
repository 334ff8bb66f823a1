// What the user has said about a graph file, with the keys after its name.
// scripts/pccsim/inputs/graph_files.py checks the values, and docs/graphs.md
// explains them. A member that is empty leaves the choice to the file.

#ifndef PCCSIM_TOOLS_GRAPH_OPTIONS_HH
#define PCCSIM_TOOLS_GRAPH_OPTIONS_HH

#include <map>
#include <stdexcept>
#include <string>

namespace graphs
{

struct Options
{
    /** Takes one KEY=VALUE. */
    void
    set(const std::string &pair)
    {
        const std::map<std::string, std::string *> members = {
            {"from", &from},           {"to", &to},
            {"weight", &weight},       {"header", &header},
            {"decimal", &decimal},     {"undirected", &undirected},
            {"bipartite", &bipartite},
        };
        const size_t sign = pair.find('=');
        *members.at(pair.substr(0, sign)) = pair.substr(sign + 1);
    }

    /** Refuses the keys that would have no effect on any other format. */
    void
    refuseEdgeListKeys() const
    {
        if (!(from + header + decimal + undirected + bipartite).empty() ||
            !(weight.empty() || weight == "none"))
            throw std::invalid_argument("this is not an edge list, so it "
                                        "takes only :format and :weight=none");
    }

    std::string from, to, weight, header, decimal, undirected, bipartite;
};

/** The end of an error message: the keys that would remove the doubt. */
inline std::string
advice(const std::string &keys, const std::string &when = "")
{
    return "; add " + keys + " to the file's name" +
           (when.empty() ? "" : " " + when);
}

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_OPTIONS_HH
