// Parks all of the guest's cores for a hand-off: each is interrupted, and
// spins until the snapshot has been taken or loaded. The guest's side of this
// is guest-kernel/src/mm/pcc/sim/handoff.c.

#ifndef PCCSIM_MODEL_SIM_RENDEZVOUS_HH
#define PCCSIM_MODEL_SIM_RENDEZVOUS_HH

#include <vector>

#include "model/mmu/core.hh"
#include "model/sim/engine.hh"

namespace pccsim
{

class Rendezvous
{
  public:
    Rendezvous(Engine &engine, const std::vector<Core *> &cores)
        : engine(engine), cores(cores)
    {}

    /**
     * Leads to Event::Parked, after which the guest goes on, or else to
     * Event::ParkFailed.
     */
    void request();

    /** A core wrote PCC_MSR_PARK. */
    void arrive(unsigned core, uint64_t value);

    bool
    underWay() const
    {
        return waiting;
    }

    void
    archive(Archive &archive)
    {
        archive(tsc, requests, arrived, waiting);
    }

    /** The latest time-stamp counter among the stopped cores. */
    uint64_t tsc = 0;

  private:
    void setFlags(uint64_t value);

    Engine &engine;
    const std::vector<Core *> &cores;
    uint64_t requests = 0;
    uint64_t arrived = 0; // a bit for each core
    bool waiting = false;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_RENDEZVOUS_HH
