// Writes the PCC's dumps and the sampler's records to memory, one cache line
// at a time, and interrupts the core once the last write has been answered.
// While gem5 drains, it finishes the writes but delays the interrupt, which
// would wake a drained CPU.

#ifndef __PCCSIM_GEM5_EXT_DUMP_UNIT_HH__
#define __PCCSIM_GEM5_EXT_DUMP_UNIT_HH__

#include <deque>

#include "base/statistics.hh"
#include "gem5-ext/support.hh"
#include "model/mmu/core.hh"
#include "params/PccDumpUnit.hh"
#include "sim/clocked_object.hh"

namespace gem5
{

class PccDumpUnit : public ClockedObject
{
  public:
    explicit PccDumpUnit(const PccDumpUnitParams &p);

    void attach(unsigned number, pccsim::Core &core);

    void
    retiredUserAccess()
    {
        if (!model.config.countsTime)
            return core->advance(1);
        const uint64_t now = curTick() / sim_clock::as_int::ns;
        if (model.ticking() && lastNs)
            core->advance(now - lastNs);
        lastNs = model.ticking() ? now : 0;
    }

    Port &getPort(const std::string &if_name, PortID idx) override;
    void startup() override;
    DrainState drain() override;
    void drainResume() override;
    void serialize(CheckpointOut &cp) const override;
    void unserialize(CheckpointIn &cp) override;

    pccsim::DumpControl model;

  private:
    void wake();
    void proceed();
    void send(const pccsim::Message &message);
    void prepare(const pccsim::Write &write);
    void sendLines();

    System &system;
    const RequestorID requestorId;
    PccRequestPort port;
    EventFunctionWrapper proceedEvent;
    pccsim::Core *core = nullptr;
    unsigned coreNumber = 0;
    uint64_t lastNs = 0;
    std::deque<PacketPtr> lines;
    bool writing = false;
    /** The interrupt that is to follow the writes, or 0. */
    uint8_t vectorOwed = 0;

    statistics::Scalar bytesWritten;
    statistics::Scalar interrupts;
};

} // namespace gem5

#endif // __PCCSIM_GEM5_EXT_DUMP_UNIT_HH__
