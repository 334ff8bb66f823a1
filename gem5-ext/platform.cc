#include "gem5-ext/platform.hh"

#include <algorithm>
#include <utility>

#include "arch/x86/interrupts.hh"
#include "arch/x86/intmessage.hh"
#include "cpu/base.hh"
#include "cpu/thread_context.hh"
#include "gem5-ext/support.hh"
#include "sim/sim_exit.hh"
#include "sim/system.hh"

namespace gem5
{

void
sendPccInterrupt(System &system, unsigned core, uint8_t vector)
{
    X86ISA::TriggerIntMessage message = 0;
    message.destination = core;
    message.vector = vector;
    message.deliveryMode = X86ISA::delivery_mode::Fixed;
    const std::unique_ptr<Packet> pkt(
        X86ISA::buildIntTriggerPacket(static_cast<int>(core), message));
    // The APIC moves to the new CPU on a switch, so it is looked up each time.
    BaseCPU *cpu = system.threads[static_cast<ContextID>(core)]->getCpuPtr();
    safe_cast<X86ISA::Interrupts *>(cpu->getInterruptController(0))
        ->recvMessage(pkt.get());
}

PccPlatform::PccPlatform(const PccPlatformParams &p)
    : SimObject(p), model(*this, p.folder), system(*p.system)
{}

void
PccPlatform::addCore(unsigned number, pccsim::Core &core)
{
    if (number >= model.cores.size())
        model.cores.resize(number + 1);
    fatal_if(model.cores[number], "Two walkers have core_id %u", number);
    model.cores[number] = &core;
}

void
PccPlatform::startup()
{
    fatal_if(model.cores.size() !=
                     static_cast<size_t>(system.threads.size()) ||
                 std::count(model.cores.begin(), model.cores.end(), nullptr),
             "Each of the %d cores needs one PccWalker, numbered from 0",
             system.threads.size());
}

std::vector<std::string>
PccPlatform::takeEvents()
{
    return std::exchange(events, {});
}

std::map<std::string, uint64_t>
PccPlatform::counters()
{
    const pccsim::Counters total = model.total();
    std::map<std::string, uint64_t> named;
    for (size_t i = 0; i < pccsim::Counters::Count; i++)
        named[pccsim::Counters::info[i].name] = total.values[i];
    return named;
}

std::string
PccPlatform::report()
{
    return model.report();
}

void
PccPlatform::stopAfter(uint64_t instructions)
{
    untilStop = instructions;
}

void
PccPlatform::watchPolicy(bool on)
{
    watchingPolicy = on;
}

bool
PccPlatform::isMemory(pccsim::PhysAddr address, size_t size) const
{
    return !size || (system.isMemAddr(raw(address)) &&
                     system.isMemAddr(raw(address) + size - 1));
}

bool
PccPlatform::readMemory(pccsim::PhysAddr address, void *data, size_t size)
{
    return isMemory(address, size) &&
           system.physProxy.tryReadBlob(raw(address), data, size);
}

bool
PccPlatform::writeMemory(pccsim::PhysAddr address, const void *data,
                         size_t size)
{
    return isMemory(address, size) &&
           system.physProxy.tryWriteBlob(raw(address), data, size);
}

void
PccPlatform::interrupt(unsigned core, uint8_t vector)
{
    sendPccInterrupt(system, core, vector);
}

void
PccPlatform::announce(pccsim::Engine::Event event)
{
    using Kind = pccsim::Engine::Event;
    static const std::map<Kind, const char *> names = {
        {Kind::Booted, "booted"},
        {Kind::Loaded, "loaded"},
        {Kind::MeasureStart, "measure-start"},
        {Kind::MeasureStop, "measure-stop"},
        {Kind::PolicyStart, "policy-start"},
        {Kind::PolicyStop, "policy-stop"},
        {Kind::Done, "done"},
        {Kind::Panic, "panic"},
    };
    if (watchingPolicy ||
        (event != Kind::PolicyStart && event != Kind::PolicyStop))
        post(names.at(event));
}

void
PccPlatform::post(const char *event)
{
    events.emplace_back(event);
    // While gem5 drains, an exit would only be swallowed.
    if (DrainManager::instance().state() == DrainState::Running)
        exitSimLoop("pccsim");
}

void
PccPlatform::serialize(CheckpointOut &cp) const
{
    saveModel(cp, model);
}

void
PccPlatform::unserialize(CheckpointIn &cp)
{
    loadModel(cp, model);
}

} // namespace gem5
