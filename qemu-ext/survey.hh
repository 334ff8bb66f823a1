// Records basic-block vectors of the region of interest (ROI), from which
// sampling chooses its windows. Blocks are hashed into a fixed number of
// counters, which takes the place of SimPoint's random projection.

#ifndef PCCSIM_QEMU_EXT_SURVEY_HH
#define PCCSIM_QEMU_EXT_SURVEY_HH

#include <array>
#include <cstdint>
#include <sstream>
#include <vector>

#include "model/base/archive.hh"

namespace pccsim
{

class Survey
{
  public:
    /** Instructions executed in the blocks that share each counter. */
    using Vector = std::array<uint64_t, 64>;

    static size_t
    counterOf(uint64_t pc)
    {
        return pc * 0x9e3779b97f4a7c15 >> 58;
    }

    /** The ROI's instruction count at which the next reading is due. */
    uint64_t
    due() const
    {
        return readings.size() * interval;
    }

    void
    record(const Vector &totals)
    {
        readings.push_back(totals);
        if (readings.size() <= maxIntervals)
            return;
        for (size_t i = 0; i <= maxIntervals / 2; i++)
            readings[i] = readings[2 * i];
        readings.resize(maxIntervals / 2 + 1);
        interval *= 2;
    }

    /** A line for each interval: its first instruction, then its vector. */
    std::string
    text() const
    {
        std::ostringstream out;
        for (size_t i = 0; i + 1 < readings.size(); i++) {
            out << i * interval;
            for (size_t k = 0; k < readings[i].size(); k++)
                out << ' ' << readings[i + 1][k] - readings[i][k];
            out << '\n';
        }
        return out.str();
    }

    void
    archive(Archive &archive)
    {
        archive(readings, interval);
    }

  private:
    static constexpr size_t maxIntervals = 1024;

    std::vector<Vector> readings;
    uint64_t interval = 10000;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_SURVEY_HH
