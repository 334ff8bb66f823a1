// Takes snapshots of the guest, for gem5 to continue from.
//
// Each line of snapshots/points asks for one, as ACCOUNT COUNT in ascending
// order. The account is user, kernel or policy, and the count is of its
// instructions in the region of interest. "loaded 0" is the moment at which
// the workload has loaded. Each snapshot adds a line of JSON to
// snapshots/taken.

#ifndef PCCSIM_QEMU_EXT_HANDOFF_HH
#define PCCSIM_QEMU_EXT_HANDOFF_HH

#include <deque>

#include "model/sim/platform.hh"
#include "qemu-ext/guest.hh"
#include "qemu-ext/recent_lines.hh"

namespace pccsim
{

class Handoff
{
  public:
    Handoff(Platform &platform, const Guest &guest, size_t warm_lines);

    /** How many instructions this account has left until its next point. */
    uint64_t until(Account account);
    /** Asks the guest to park (spin on every core) if a point is reached. */
    void check();

    void loaded();
    void parkFailed();
    /** Takes the snapshot. Returns whether the run is to end with it. */
    bool parked();

    RecentLines recentLines;

  private:
    static constexpr size_t accounts = 3;
    using Counts = std::array<uint64_t, accounts>;

    std::optional<Counts> counts();

    Platform &platform;
    const Guest &guest;
    size_t warmLines;
    SnapshotWriter writer;
    std::array<std::deque<uint64_t>, accounts> points;
    bool whenLoaded = false;
    unsigned taken = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_HANDOFF_HH
