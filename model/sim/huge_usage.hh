// The peak and the mean amount of memory in huge pages. Time is counted in the
// user instructions of the region of interest.

#ifndef PCCSIM_MODEL_SIM_HUGE_USAGE_HH
#define PCCSIM_MODEL_SIM_HUGE_USAGE_HH

#include <algorithm>

#include "model/base/address.hh"

namespace pccsim
{

struct HugeUsage
{
    /** In 2MB pages. A page that two workloads share can make it negative. */
    int64_t pages = 0;
    uint64_t peak = 0;
    uint64_t integral = 0;
    uint64_t time = 0;

    /** Records that `pages` has not changed from the last call until now. */
    void
    holdUntil(uint64_t now)
    {
        const uint64_t held = std::max<int64_t>(pages, 0);
        integral += held * (now - time);
        time = now;
        peak = std::max(peak, held);
    }

    uint64_t
    peakBytes() const
    {
        return peak * bytesOf(PageSize::Huge);
    }

    uint64_t
    meanBytes() const
    {
        const auto sum = static_cast<unsigned __int128>(integral);
        return time ? sum * bytesOf(PageSize::Huge) / time : 0;
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HUGE_USAGE_HH
