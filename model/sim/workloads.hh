// Adds up the counters of each workload, and of each program in it. The guest
// says whose each new address space is, because Linux reuses page-table roots.

#ifndef PCCSIM_MODEL_SIM_WORKLOADS_HH
#define PCCSIM_MODEL_SIM_WORKLOADS_HH

#include <map>
#include <string>
#include <vector>

#include "model/mmu/core.hh"

namespace pccsim
{

class Workloads
{
  public:
    /** Any further names are counted together, as "(others)". */
    static constexpr size_t maxPrograms = 1024;

    using Totals = std::map<uint64_t, Counters>;

    /** All of a workload's processes that ran an executable of one name. */
    struct Program
    {
        /** The workload's, counted from 1; 0 for no workload. */
        uint64_t number = 0;
        std::string name;

        void
        archive(Archive &archive)
        {
            archive(number, name);
        }
    };

    explicit Workloads(const std::vector<Core *> &cores) : cores(cores) {}

    /** A new address space runs its parent's program until it is named. */
    void assign(PhysAddr root, uint64_t number, PhysAddr parent);
    void name(PhysAddr root, const std::string &name);

    /** Its place in `programs`. */
    uint64_t programOf(PhysAddr root) const;

    uint64_t
    numberOf(PhysAddr root) const
    {
        return programs[programOf(root)].number;
    }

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

    /** Each program's counts since the machine started. */
    Totals totals();
    /** Sums those by the workload's index, one less than its number. */
    Totals byWorkload(const Totals &by_program) const;

    void
    archive(Archive &archive)
    {
        archive(programs, fromEarlierOwners, owners, masters);
    }

    /** The first stands for all that is in no workload. */
    std::vector<Program> programs{1};

  private:
    struct Owner
    {
        uint64_t program = 0;
        /** The root's counters when this owner got it. */
        Counters before;

        void
        archive(Archive &archive)
        {
            archive(program, before);
        }
    };

    Counters countersOf(PhysAddr root);
    uint64_t find(uint64_t number, const std::string &name);
    void give(PhysAddr root, uint64_t program);

    const std::vector<Core *> &cores;
    std::map<PhysAddr, Owner> owners;
    std::map<PhysAddr, PhysAddr> masters;
    /** The counts of roots that have since passed to another program. */
    Totals fromEarlierOwners;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WORKLOADS_HH
