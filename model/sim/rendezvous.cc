#include "model/sim/rendezvous.hh"

#include <algorithm>
#include <cstddef>

namespace pccsim
{

void
Rendezvous::setFlags(uint64_t value)
{
    waiting = value != 0;
    arrived = 0;
    for (const Core *core : cores) {
        engine.writeMemory(core->dump.area() + offsetof(pcc_area, handoff),
                           &value, sizeof(value));
    }
}

void
Rendezvous::request()
{
    setFlags(++requests);
    for (unsigned core = 0; core < cores.size(); core++)
        engine.interrupt(core, PCC_NOTIFY_VECTOR);
}

void
Rendezvous::arrive(unsigned core, uint64_t value)
{
    if (!waiting && value != PCC_PARK_EMPTY)
        return;
    if (value == PCC_PARK_GIVE_UP) {
        setFlags(0);
        return engine.announce(Engine::Event::ParkFailed);
    }
    tsc = std::max(tsc, value);
    arrived |= uint64_t{1} << core;
    if (arrived + 1 == uint64_t{1} << cores.size()) {
        setFlags(0);
        engine.announce(Engine::Event::Parked);
    }
}

} // namespace pccsim
