// Estimates how many walks to 4KB pages were for each kind of memory, so that
// a result can warn of walks that no policy could remove. It samples the
// walks, and keeps each sample until the guest says what is mapped there.

#ifndef PCCSIM_MODEL_SIM_WALK_BREAKDOWN_HH
#define PCCSIM_MODEL_SIM_WALK_BREAKDOWN_HH

#include <array>
#include <map>
#include <utility>

#include "model/base/address.hh"
#include "model/base/archive.hh"
#include "model/pcc_abi.h"

namespace pccsim
{

class WalkBreakdown
{
  public:
    /** Indexed by PCC_MEMORY_*. */
    static constexpr std::array<const char *, PCC_MEMORY_KINDS> names = {
        "private", "shared", "file", "opted_out", "partial"};

    /** @return How many following walks this sample also stands for. */
    uint64_t
    sample(PhysAddr root, VirtAddr address)
    {
        // An odd stride is less likely to keep step with a program's loop.
        const uint64_t stride = seen / samplesPerDoubling | 1;
        seen += stride;
        waiting[{root, pageNumber(address, PageSize::Base)}] += stride;
        return stride - 1;
    }

    void
    classify(PhysAddr root, VirtAddr start, VirtAddr end, uint64_t kind)
    {
        const auto first =
            waiting.lower_bound({root, pageNumber(start, PageSize::Base)});
        const auto last =
            waiting.lower_bound({root, pageNumber(end, PageSize::Base)});
        for (auto each = first; each != last; ++each)
            walks.at(kind) += each->second;
        waiting.erase(first, last);
    }

    void
    archive(Archive &archive)
    {
        archive(walks, seen, waiting);
    }

    /** The estimated walks to each kind of memory. */
    std::array<uint64_t, PCC_MEMORY_KINDS> walks{};

  private:
    static constexpr uint64_t samplesPerDoubling = 4096;

    uint64_t seen = 0;
    std::map<std::pair<PhysAddr, uint64_t>, uint64_t> waiting;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WALK_BREAKDOWN_HH
