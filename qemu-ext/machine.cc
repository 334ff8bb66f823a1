#include "qemu-ext/machine.hh"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <utility>

namespace pccsim
{

Machine::Machine(const Options &options)
    : guest(options.memoryFd, options.qtestFd), tables(guest),
      platform(*this, "guest"), timeClock(options.timeClock)
{
    for (unsigned number = 0; number < options.cores; number++) {
        if (pccs.empty() || !options.sharedPcc)
            pccs.emplace_back(options.pcc);
        Vcpu &vcpu = vcpus.emplace_back(pccs.back(), options);
        vcpu.core.settle = [this, number] { settle(number); };
        vcpu.dump.onDue = [this, number] { writeDump(number); };
        byNumber.push_back(&vcpu);
        platform.cores.push_back(&vcpu.core);
    }
}

void
Machine::settle(unsigned number)
{
    Vcpu &vcpu = vcpus[number];
    const Tally &now = tally(number);
    Counters &counters = vcpu.core.counters;
    counters[Counters::Instructions] = now.userInstructions;
    counters.of(Counters::Instructions, vcpu.core.kernelAccount) +=
        now.kernelInstructions -
        std::exchange(vcpu.settledKernel, now.kernelInstructions);
}

uint64_t
Machine::sinceLastAccess(unsigned number)
{
    const Tally &now = tally(number);
    const uint64_t time = now.userInstructions + now.kernelInstructions;
    return time - std::exchange(vcpus[number].lastAccess, time);
}

void
Machine::writeDump(unsigned number)
{
    Core &core = vcpus[number].core;
    for (const Write &write : core.takeDump())
        guest.write(write.address, write.bytes.data(), write.bytes.size());
    guest.interrupt(number, core.dump.vector());
}

void
Machine::fetch(unsigned number, uint64_t pc)
{
    const VirtAddr address{pc};
    tally(number).fetchPage = pageNumber(address, PageSize::Base);
    byNumber[number]->core.translate(
        {address, Kind::Fetch, isUser(address), pc}, tables);
}

void
Machine::execute(unsigned number, Privileged::Op op, uint64_t operand,
                 uint32_t msr)
{
    constexpr uint64_t cr4Pge = 1 << 7;
    Vcpu &vcpu = vcpus[number];
    Paging paging = vcpu.core.paging;
    switch (op) {
    case Privileged::Op::Wrmsr:
        if (!Platform::owns(msr))
            return;
        platform.writeMsr(number, msr, operand);
        if (msr == PCC_MSR_CONTROL && vcpu.dump.ticking()) {
            sinceLastAccess(number);
            setDetailed(true);
        }
        return;
    case Privileged::Op::WriteCr3:
        paging.root = PhysAddr{operand & pte::frame};
        vcpu.core.setPaging(paging);
        vcpu.core.flush(false);
        break;
    case Privileged::Op::WriteCr4:
        if (paging.globalPages != bool(operand & cr4Pge)) {
            paging.globalPages = operand & cr4Pge;
            vcpu.core.setPaging(paging);
            vcpu.core.flush(true);
        }
        break;
    case Privileged::Op::Invlpg:
        vcpu.core.invlpg(VirtAddr{operand});
        break;
    }
    tally(number).fetchPage = 0;
}

bool
Machine::readMemory(PhysAddr address, void *data, size_t size)
{
    const uint8_t *host = guest.at(address, size);
    if (host)
        std::memcpy(data, host, size);
    return host != nullptr;
}

bool
Machine::writeMemory(PhysAddr address, const void *data, size_t size)
{
    return guest.write(address, data, size);
}

void
Machine::interrupt(unsigned core, uint8_t vector)
{
    guest.interrupt(core, vector);
}

void
Machine::setDetailed(bool on)
{
    if (std::exchange(_detailed, on) != on)
        retranslate();
}

void
Machine::announce(Event event)
{
    switch (event) {
    case Event::Booted:
        stage = "load";
        break;
    case Event::Loaded:
        // Well ahead of the region, since retranslating is not immediate.
        setDetailed(true);
        return;
    case Event::MeasureStart:
        stage = "region";
        break;
    case Event::MeasureStop:
        stage = "finish";
        setDetailed(false);
        break;
    case Event::Done:
        finish("done");
    case Event::Panic:
        finish("panic");
    default:
        return;
    }
    reportProgress();
}

void
Machine::reportProgress() const
{
    uint64_t user = 0;
    uint64_t kernel = 0;
    for (unsigned number = 0; number < vcpus.size(); number++) {
        const Tally &now = tally(number);
        user += __atomic_load_n(&now.userInstructions, __ATOMIC_RELAXED);
        kernel += __atomic_load_n(&now.kernelInstructions, __ATOMIC_RELAXED);
    }
    const std::chrono::duration<double> now =
        std::chrono::steady_clock::now().time_since_epoch();
    std::ofstream("progress", std::ios::app)
        << std::string(stage) + " " + std::to_string(user) + " " +
               std::to_string(kernel) + " " + std::to_string(now.count()) +
               "\n";
}

void
Machine::finish(const char *status)
{
    std::ofstream out("engine.json");
    out << R"({"status":")" << status << R"(","region":)" << platform.report()
        << "}\n";
    out.close();
    std::_Exit(out ? EXIT_SUCCESS : EXIT_FAILURE);
}

} // namespace pccsim
