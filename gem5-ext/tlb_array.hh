#ifndef __PCCSIM_GEM5_EXT_TLB_ARRAY_HH__
#define __PCCSIM_GEM5_EXT_TLB_ARRAY_HH__

#include <algorithm>

#include "base/logging.hh"
#include "model/tlb.hh"
#include "params/PccTlbArray.hh"
#include "sim/sim_object.hh"

namespace gem5
{

/** Describes one array. The PccWalker that lists it holds the entries. */
class PccTlbArray : public SimObject
{
  public:
    explicit PccTlbArray(const PccTlbArrayParams &p)
        : SimObject(p), config{p.name,
                               p.level,
                               {p.entries, p.assoc, p.xor_index},
                               setOf(p.page_sizes, {"4K", "2M", "1G"}),
                               setOf(p.serves, {"fetch", "load", "store"})}
    {}

    const pccsim::TlbConfig config;

  private:
    unsigned
    setOf(const std::vector<std::string> &chosen,
          const std::vector<std::string> &names) const
    {
        unsigned set = 0;
        for (const std::string &choice : chosen) {
            const auto found = std::find(names.begin(), names.end(), choice);
            fatal_if(found == names.end(), "%s: '%s' is none of %s, %s and %s",
                     name(), choice, names[0], names[1], names[2]);
            set |= 1U << (found - names.begin());
        }
        return set;
    }
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_TLB_ARRAY_HH__
