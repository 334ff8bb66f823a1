// Takes snapshots of the guest, for gem5 to continue from.
//
// Each line of snapshots/points asks for one, as COUNTER COUNT in ascending
// order. The counter is one of Counters::work, and the count is its total in
// the region of interest. "loaded 0" is the moment at which the workload has
// loaded. Each snapshot adds a line of JSON to snapshots/taken.
//
// "reading COUNT" asks only for each core's counters at that user instruction,
// which add a line to snapshots/readings. "history COUNT" says how many of its
// latest calls an MMU plug-in's state is to be rebuilt from.
//
// If there is a file snapshots/pace, it has the rates of a Pacer. At the end,
// snapshots/code gets the rows of the CodeProfile, and snapshots/paced gets
// the Pacer's report.

#ifndef PCCSIM_QEMU_EXT_HANDOFF_HH
#define PCCSIM_QEMU_EXT_HANDOFF_HH

#include <deque>

#include "model/sim/platform.hh"
#include "qemu-ext/code_trace.hh"
#include "qemu-ext/guest.hh"
#include "qemu-ext/recent_lines.hh"

namespace pccsim
{

class Handoff
{
  public:
    Handoff(Platform &platform, const Guest &guest, size_t warm_lines,
            const std::vector<uint64_t> &socket_of_core);

    /** How much of this kind of work is left until check() is due. */
    uint64_t until(Counters::Id work);
    /** Says whether a point is reached, and if so asks the guest to park. */
    bool check();

    void loaded();
    void parkFailed();
    /** Takes the snapshot. Returns whether the run is to end with it. */
    bool parked();

    void archive(Archive &archive);

    RecentLines recentLines;
    CodeTrace trace;

  private:
    uint64_t until(Counters::Id work,
                   const std::optional<Counters> &now) const;
    void takeReadings(uint64_t instructions);

    Platform &platform;
    const Guest &guest;
    size_t warmLines;
    SnapshotWriter writer;
    std::array<std::deque<uint64_t>, Counters::Count> points;
    std::deque<uint64_t> readings;
    bool whenLoaded = false;
    unsigned taken = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_HANDOFF_HH
