// The interface of a tracker: hardware that watches page walks and fills the
// dump that the guest's policy reads. The PCC is one tracker. To write your
// own, derive a class from Tracker and name it with PCCSIM_TRACKER.

#ifndef PCCSIM_MODEL_TRACKER_HH
#define PCCSIM_MODEL_TRACKER_HH

#include <map>
#include <string>

#include "model/base/address.hh"
#include "model/base/state.hh"
#include "model/pcc_abi.h"

namespace pccsim
{

/** This changes whenever compiled trackers must be built again. */
constexpr unsigned trackerVersion = 1;

/** A completed walk for a user address. */
struct WalkRecord
{
    PhysAddr root{};
    Access access; // the address, and the instruction's PC
    PageSize size = PageSize::Base;
    unsigned levelsRead = 0;
    uint64_t cycles = 0;   // 0 where the engine has no timing
    bool hugeWarm = true;  // the 2MB region's accessed bit was set already
    bool giantWarm = true; // likewise for the 1GB region
    /** If a modelled host backs the page with smaller ones, their size. */
    PageSize hostSize = PageSize::Giant;
};

/** Counts that only grow, named with a-z, 0-9 and _. */
using Statistics = std::map<std::string, uint64_t>;

class Tracker
{
  public:
    virtual ~Tracker() = default;

    /** @param control The guest's PCC_CONTROL_* bits. */
    virtual void observe(const WalkRecord &walk, uint64_t control) = 0;

    /** The L2 TLB evicted a user page to make room for another. */
    virtual void
    evicted(PhysAddr root, VirtAddr address, PageSize size)
    {}

    /** The guest ran INVLPG. */
    virtual void invalidate(PhysAddr root, VirtAddr address) = 0;

    /** With pcc.dump_when_full set, true causes an early dump. */
    virtual bool full() const = 0;

    /** Fills the dump's tables and entries, and empties the tracker. */
    virtual void drain(pcc_dump &dump) = 0;

    /** Results give how much each count grew in the region of interest. */
    virtual Statistics
    statistics() const
    {
        return {};
    }

    /** For checkpoints and hand-offs. Include the statistics. */
    virtual void save(State &state) const = 0;
    virtual void load(State &state) = 0;
};

/**
 * The user's tracker.settings. Any that the tracker never reads is refused.
 */
class TrackerSettings
{
  public:
    /** Both throw std::invalid_argument for a value that does not fit. */
    virtual uint64_t number(const std::string &name, uint64_t otherwise,
                            uint64_t least = 0,
                            uint64_t most = UINT64_MAX) = 0;
    virtual std::string text(const std::string &name,
                             const std::string &otherwise) = 0;

  protected:
    ~TrackerSettings() = default;
};

} // namespace pccsim

/** Names the file's tracker, whose constructor takes a TrackerSettings &. */
#define PCCSIM_TRACKER(Class)                                                 \
    extern "C" [[gnu::visibility(                                             \
        "default")]] const unsigned pccsim_tracker_version =                  \
        pccsim::trackerVersion;                                               \
    extern "C" [[gnu::visibility("default")]] pccsim::Tracker *               \
    pccsim_make_tracker(pccsim::TrackerSettings &settings)                    \
    {                                                                         \
        return new Class(settings);                                           \
    }

#endif // PCCSIM_MODEL_TRACKER_HH
