// Answers a guest's requests to the modelled host, for vMitosis and
// Trident-pv. pcc_abi.h lists them.

#ifndef PCCSIM_MODEL_SIM_HYPERCALLS_HH
#define PCCSIM_MODEL_SIM_HYPERCALLS_HH

#include "model/mmu/core.hh"
#include "model/sim/engine.hh"

namespace pccsim
{

/** Serves the pcc_vm_request at `address`, and charges it to `counters`. */
void serveGuest(Host &host, Engine &engine, const std::vector<Core *> &cores,
                PhysAddr address, Counters &counters);

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HYPERCALLS_HH
