// Hardware that watches walks and fills the dump. The PCC is one.

#ifndef PCCSIM_MODEL_TRACKER_HH
#define PCCSIM_MODEL_TRACKER_HH

#include "model/address.hh"
#include "model/pcc_abi.h"
#include "model/state.hh"

namespace pccsim
{

/** A completed walk for a user address. */
struct WalkRecord
{
    PhysAddr root{};
    Access access;
    PageSize size = PageSize::Base;
    unsigned levelsRead = 0;
    uint64_t cycles = 0;   // 0 where the engine has no timing
    bool hugeWarm = true;  // the 2MB region's accessed bit was set already
    bool giantWarm = true; // likewise for the 1GB region
};

class Tracker
{
  public:
    virtual ~Tracker() = default;

    /** @param control The guest's PCC_CONTROL_* bits. */
    virtual void observe(const WalkRecord &walk, uint64_t control) = 0;

    /** The guest ran INVLPG. */
    virtual void invalidate(PhysAddr root, VirtAddr address) = 0;

    virtual bool full() const = 0;

    /** Fills the dump's tables and entries, and starts afresh. */
    virtual void drain(pcc_dump &dump) = 0;

    virtual void save(State &state) const = 0;
    virtual void load(State &state) = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_TRACKER_HH
