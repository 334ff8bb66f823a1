// Adds up the counters of each workload. The guest says which workload each
// new address space belongs to, because Linux reuses page-table roots.

#ifndef PCCSIM_MODEL_SIM_WORKLOADS_HH
#define PCCSIM_MODEL_SIM_WORKLOADS_HH

#include <map>
#include <vector>

#include "model/mmu/core.hh"

namespace pccsim
{

class Workloads
{
  public:
    /** By the workload's index, which is one less than its number. */
    using Totals = std::map<uint64_t, Counters>;

    explicit Workloads(const std::vector<Core *> &cores) : cores(cores) {}

    /** @param number The workload's, counted from 1; 0 for no workload. */
    void assign(PhysAddr root, uint64_t number);
    uint64_t numberOf(PhysAddr root) const;

    /** What cores do under a copy of a root is counted for its master. */
    void
    noteCopy(PhysAddr copy, PhysAddr master)
    {
        masters[copy] = master;
    }

    PhysAddr
    masterOf(PhysAddr root) const
    {
        const auto found = masters.find(root);
        return found == masters.end() ? root : found->second;
    }

    /** The counts since the machine started. */
    Totals totals();

    void
    archive(Archive &archive)
    {
        archive(fromEarlierOwners, owners, masters);
    }

  private:
    struct Owner
    {
        uint64_t number = 0;
        /** The root's counters when this owner got it. */
        Counters before;

        void
        archive(Archive &archive)
        {
            archive(number, before);
        }
    };

    Counters countersOf(PhysAddr root);

    const std::vector<Core *> &cores;
    std::map<PhysAddr, Owner> owners;
    std::map<PhysAddr, PhysAddr> masters;
    /** The counts of roots that have since passed to another workload. */
    Totals fromEarlierOwners;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WORKLOADS_HH
