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

    /** The counts since the machine started. */
    Totals totals();

    void
    archive(Archive &archive)
    {
        archive(fromEarlierOwners, owners);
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
    /** The counts of roots that have since passed to another workload. */
    Totals fromEarlierOwners;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WORKLOADS_HH
