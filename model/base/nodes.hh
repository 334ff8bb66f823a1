// Which NUMA node a core or a physical address belongs to.

#ifndef PCCSIM_MODEL_BASE_NODES_HH
#define PCCSIM_MODEL_BASE_NODES_HH

#include <algorithm>
#include <vector>

#include "model/base/address.hh"

namespace pccsim
{

struct Nodes
{
    /** The first address of each node after node 0. */
    std::vector<uint64_t> starts;

    unsigned
    count() const
    {
        return starts.size() + 1;
    }

    unsigned
    of(PhysAddr address) const
    {
        return std::count_if(
            starts.begin(), starts.end(),
            [&](uint64_t start) { return raw(address) >= start; });
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_NODES_HH
