// Counts walks by 2MB region and by time, for walks.csv. Time is counted in
// user accesses.

#ifndef PCCSIM_MODEL_SIM_WALK_PROFILE_HH
#define PCCSIM_MODEL_SIM_WALK_PROFILE_HH

#include <string>
#include <unordered_map>
#include <vector>

#include "model/base/address.hh"
#include "model/base/archive.hh"

namespace pccsim
{

class WalkProfile
{
  public:
    /** Past this many, neighbouring spans of time are merged. */
    static constexpr size_t maxSpans = 128;

    void count(uint64_t time, PhysAddr root, VirtAddr address);

    /** The rows are in order of time and address. */
    std::string csv() const;

    void
    archive(Archive &archive)
    {
        archive(spans, spanShift);
    }

  private:
    /** The key packs the root's frame number above the region's number. */
    using Span = std::unordered_map<uint64_t, uint64_t>;

    std::vector<Span> spans;
    unsigned spanShift = 10;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_WALK_PROFILE_HH
