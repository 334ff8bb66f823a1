// A histogram of lengths of time, from which percentiles are read.

#ifndef PCCSIM_MODEL_SIM_HISTOGRAM_HH
#define PCCSIM_MODEL_SIM_HISTOGRAM_HH

#include <algorithm>
#include <map>

#include "model/base/archive.hh"

namespace pccsim
{

/** Keeps the highest eight bits of each value, so it is accurate to 1%. */
class Histogram
{
  public:
    static uint64_t
    rounded(uint64_t value)
    {
        unsigned shift = 0;
        while (value >> shift > 255)
            shift++;
        return value >> shift << shift;
    }

    void
    add(uint64_t value)
    {
        largest = std::max(largest, value);
        counts[rounded(value)]++;
        total++;
    }

    /** The least value that this percentage of the values do not exceed. */
    uint64_t
    percentile(uint64_t percent) const
    {
        uint64_t seen = 0;
        for (const auto &[value, count] : counts) {
            seen += count;
            if (100 * seen >= percent * total)
                return value;
        }
        return 0;
    }

    void
    archive(Archive &archive)
    {
        archive(total, largest, counts);
    }

    uint64_t total = 0;
    uint64_t largest = 0;

  private:
    std::map<uint64_t, uint64_t> counts;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HISTOGRAM_HH
