// What the model needs from a simulator: access to the guest's memory,
// interrupts, and someone to tell when the run reaches a new stage.

#ifndef PCCSIM_MODEL_SIM_ENGINE_HH
#define PCCSIM_MODEL_SIM_ENGINE_HH

#include <cstddef>

#include "model/base/address.hh"

namespace pccsim
{

class Engine
{
  public:
    enum class Event : uint8_t {
        Booted,
        Loaded,
        MeasureStart,
        MeasureStop,
        PolicyStart,
        PolicyStop,
        LimitChanged, // Platform::untilLimit() has changed
        Parked,       // every core spins, waiting for a snapshot
        ParkFailed,
        Done,
        Panic,
    };

    virtual ~Engine() = default;

    /** These take no guest time. They fail outside the guest's memory. */
    virtual bool readMemory(PhysAddr address, void *data, size_t size) = 0;
    virtual bool writeMemory(PhysAddr address, const void *data,
                             size_t size) = 0;

    virtual void interrupt(unsigned core, uint8_t vector) = 0;
    virtual void announce(Event event) = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_ENGINE_HH
