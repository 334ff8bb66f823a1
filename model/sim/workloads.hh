// Counters by workload. The guest says which workload each new address space
// is for, and one page-table root may serve many address spaces in turn.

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
    /** By index, which is one less than the guest's number. */
    using Totals = std::map<uint64_t, Counters>;

    explicit Workloads(const std::vector<Core *> &cores) : cores(cores) {}

    /** @param number The guest's; 0 for no workload. */
    void assign(PhysAddr root, uint64_t number);
    uint64_t numberOf(PhysAddr root) const;

    /** Since the machine started. */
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
    /** From roots that have since passed to another owner. */
    Totals fromEarlierOwners;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WORKLOADS_HH
