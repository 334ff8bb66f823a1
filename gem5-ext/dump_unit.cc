#include "gem5-ext/dump_unit.hh"

#include "base/chunk_generator.hh"
#include "base/trace.hh"
#include "gem5-ext/pcc_unit.hh"
#include "gem5-ext/platform.hh"
#include "sim/system.hh"

namespace gem5
{

PccDumpUnit::PccDumpUnit(const PccDumpUnitParams &p)
    : ClockedObject(p),
      model(orFatal(p.name,
                    [&] {
                        const pccsim::JsonTable hardware(p.hardware);
                        return pccsim::DumpControl(
                            *p.pcc->model, pccsim::DumpConfig::read(hardware));
                    })),
      system(*p.system), requestorId(system.getRequestorId(this)),
      port(*this, [this](PacketPtr) { sendLines(); }),
      proceedEvent([this] { proceed(); }, name() + ".proceed"),
      ADD_STAT(bytesWritten, statistics::units::Byte::get(),
               "Bytes of dumps and samples written to memory"),
      ADD_STAT(interrupts, statistics::units::Count::get(),
               "Interrupts raised for dumps and samples")
{
    model.onDue = [this] { wake(); };
}

void
PccDumpUnit::attach(unsigned number, pccsim::Core &owner)
{
    fatal_if(core, "%s: two walkers share one dump unit", name());
    core = &owner;
    coreNumber = number;
    core->sampler.onDue = [this] { wake(); };
}

Port &
PccDumpUnit::getPort(const std::string &if_name, PortID idx)
{
    return if_name == "port" ? port : ClockedObject::getPort(if_name, idx);
}

void
PccDumpUnit::wake()
{
    if (!proceedEvent.scheduled())
        schedule(proceedEvent, nextCycle());
}

void
PccDumpUnit::proceed()
{
    if (writing || drainState() != DrainState::Running)
        return;
    if (const uint8_t vector = std::exchange(vectorOwed, 0)) {
        DPRINTF(PCC, "Interrupting on vector %#x\n", vector);
        ++interrupts;
        sendPccInterrupt(system, coreNumber, vector);
    }
    if (model.due()) {
        DPRINTF(PCC, "Dumping for reason %u\n", model.due());
        send({orFatal(name(), [this] { return core->takeDump(); }),
              model.vector()});
    } else if (core->sampler.due()) {
        send(core->sampler.take());
    }
}

void
PccDumpUnit::send(const pccsim::Message &message)
{
    for (const pccsim::Write &write : message.writes)
        prepare(write);
    vectorOwed = message.vector;
    writing = true;
    sendLines();
}

void
PccDumpUnit::prepare(const pccsim::Write &write)
{
    for (ChunkGenerator chunk(raw(write.address), write.bytes.size(),
                              system.cacheLineSize());
         !chunk.done(); chunk.next()) {
        PacketPtr pkt = Packet::createWrite(std::make_shared<Request>(
            chunk.addr(), chunk.size(), Request::PHYSICAL, requestorId));
        pkt->allocate();
        pkt->setData(&write.bytes[chunk.complete()]);
        lines.push_back(pkt);
    }
    bytesWritten += write.bytes.size();
}

void
PccDumpUnit::sendLines()
{
    while (!lines.empty()) {
        PacketPtr pkt = lines.front();
        lines.pop_front();
        if (system.isTimingMode())
            return port.schedTimingReq(pkt, clockEdge());
        port.sendAtomic(pkt);
        delete pkt;
    }
    writing = false;
    if (drainState() == DrainState::Draining)
        signalDrainDone();
    else
        wake();
}

void
PccDumpUnit::startup()
{
    fatal_if(!core, "%s belongs to no PccWalker", name());
    wake();
}

DrainState
PccDumpUnit::drain()
{
    return writing ? DrainState::Draining : DrainState::Drained;
}

void
PccDumpUnit::drainResume()
{
    wake();
}

void
PccDumpUnit::serialize(CheckpointOut &cp) const
{
    ClockedObject::serialize(cp);
    saveModel(cp, model);
    SERIALIZE_SCALAR(vectorOwed);
    SERIALIZE_SCALAR(lastNs);
}

void
PccDumpUnit::unserialize(CheckpointIn &cp)
{
    ClockedObject::unserialize(cp);
    loadModel(cp, model);
    UNSERIALIZE_SCALAR(vectorOwed);
    UNSERIALIZE_SCALAR(lastNs);
}

} // namespace gem5
