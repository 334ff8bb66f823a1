// A debugging aid that checks TLB hits against the page tables.
//
// x86 lets a core use a translation that the tables no longer give, but only
// if the core read it after the last invalidation that covered it. The checker
// keeps its own record of reads and invalidations, and shares no code with the
// TLBs or the walk, so that it does not share their bugs.

#ifndef PCCSIM_MODEL_SIM_TLB_CHECKER_HH
#define PCCSIM_MODEL_SIM_TLB_CHECKER_HH

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

#include "model/base/address.hh"

namespace pccsim
{

class TlbChecker
{
  public:
    enum class Verdict : uint8_t { Current, Stale, Wrong };

    /** Reads a word of guest memory, giving 0 where there is none. */
    using Reader = std::function<uint64_t(PhysAddr)>;

    /** The value of `issued` for a read that starts at this moment. */
    uint64_t
    now() const
    {
        return invalidations;
    }

    /** The walker read `value` from `from` for a level of an address. */
    void recordRead(VirtAddr address, int level, PhysAddr from, uint64_t value,
                    PhysAddr root, uint64_t issued);

    void invlpg(VirtAddr address);
    void pageFault(VirtAddr address);
    void flush(bool globals);
    void setPcid(uint16_t current);

    Verdict judge(VirtAddr address, const Mapping &hit, PhysAddr root,
                  const Reader &read) const;

  private:
    using Entries = std::unordered_map<uint64_t, std::vector<uint64_t>>;

    uint64_t keyOf(VirtAddr address, int level, bool leaf) const;

    /** By level, PCID and address prefix: what the core may still hold. */
    std::array<Entries, rootLevel> leaves;
    std::array<Entries, rootLevel + 1> pointers;
    uint64_t invalidations = 0;
    uint64_t pcid = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_TLB_CHECKER_HH
