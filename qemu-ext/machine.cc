#include "qemu-ext/machine.hh"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "model/tracker_library.hh"

namespace pccsim
{

namespace
{

std::unique_ptr<Tracker>
makeTracker(const Options &options)
{
    if (!options.ownTracker)
        return std::make_unique<Pcc>(options.pcc);
    std::vector<std::string> settings;
    std::ifstream in("boot/tracker");
    for (std::string pair; std::getline(in, pair, '\0');)
        settings.push_back(pair);
    return loadTracker("boot/tracker.so", settings);
}

template <class Table>
void
writeFile(const char *name, const Table &table)
{
    std::ofstream out(name);
    table.write(out);
    if (!out.flush())
        throw std::runtime_error(std::string("cannot write ") + name);
}

} // namespace

Machine::Machine(const Options &options)
    : guest(options.memoryBytes, options.qtestFd), tables(guest),
      platform(*this, "guest"), timeClock(options.timeClock)
{
    for (unsigned number = 0; number < options.cores; number++) {
        if (trackers.empty() || !options.sharedPcc)
            trackers.push_back(makeTracker(options));
        Vcpu &vcpu = vcpus.emplace_back(*trackers.back(), options);
        vcpu.core.settle = [this, number] { settle(number); };
        vcpu.dump.onDue = [this, number] { writeDump(number); };
        byNumber.push_back(&vcpu);
        platform.cores.push_back(&vcpu.core);
    }
    if (options.snapshots)
        handoff.emplace(platform, guest, options.warmLines);
    if (handoff && options.warmLines)
        tables.recency = &handoff->recency;
    if (options.survey)
        survey.emplace();
    if (options.profileWalks)
        platform.region.profileWalks("walks.csv");
    if (options.profileReuse)
        reuse.emplace();
    observing = tables.recency || reuse;
}

void
Machine::observe(unsigned number, const Access &access,
                 const Core::Outcome &outcome)
{
    const Mapping &mapping = outcome.mapping;
    if (tables.recency && outcome.fault == Fault::None &&
        !mapping.uncacheable) {
        tables.recency->touch(mapping.translate(access.address), number,
                              access.kind == Kind::Store);
    }
    if (reuse && access.user && platform.region.measuring())
        reuse->touch(byNumber[number]->core.paging.root, access.address);
}

uint64_t
Machine::untilSurvey()
{
    const auto now = survey ? platform.region.measured() : std::nullopt;
    if (!survey || !now)
        return Platform::never;
    return survey->due() -
           std::min(survey->due(), (*now)[Counters::Instructions]);
}

void
Machine::recordSurvey()
{
    Survey::Vector totals{};
    for (unsigned number = 0; number < vcpus.size(); number++) {
        for (size_t i = 0; i < totals.size(); i++)
            totals[i] += tally(number).blocks[i];
    }
    if (survey)
        survey->record(totals);
}

void
Machine::lightFuses()
{
    const auto until = [this](Account account) {
        return handoff ? handoff->until(account) : Platform::never;
    };
    // Any core may be the one that runs, so each gets an equal part.
    const auto fuse = [this](uint64_t left) {
        return Tally::burntOut -
               std::clamp<uint64_t>(left / vcpus.size(), 1, Tally::burntOut);
    };
    const uint64_t user =
        std::min({platform.untilAlarm(), untilSurvey(), until(Account::User)});
    for (unsigned number = 0; number < vcpus.size(); number++) {
        const uint64_t now = tally(number).userInstructions;
        const uint64_t own = std::max(vcpus[number].nextGrowth, now + 1) - now;
        tally(number).userFuse = std::max(fuse(user), Tally::burntOut - own);
        tally(number).kernelFuse =
            fuse(until(vcpus[number].core.kernelAccount));
    }
}

void
Machine::ring(unsigned number, bool user)
{
    Vcpu &vcpu = vcpus[number];
    if (const uint64_t now = tally(number).userInstructions;
        now >= vcpu.nextGrowth) {
        growQemuTlb(number);
        vcpu.nextGrowth = now + vcpu.growthGap;
        vcpu.growthGap = std::min(vcpu.growthGap * 3 / 2, longestGap);
    }
    if (user)
        platform.ringIfDue(number);
    if (!untilSurvey())
        recordSurvey();
    if (handoff)
        handoff->check();
    lightFuses();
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
    tables.core = number;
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
        lightFuses();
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
    if (!survey && std::exchange(_detailed, on) != on)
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
        if (handoff)
            handoff->loaded();
        return;
    case Event::Parked:
        if (handoff && handoff->parked())
            finish("loaded");
        return;
    case Event::ParkFailed:
        if (handoff)
            handoff->parkFailed();
        return;
    case Event::MeasureStart:
        stage = "region";
        for (Vcpu &vcpu : vcpus) {
            vcpu.nextGrowth = 0;
            vcpu.growthGap = shortestGap;
        }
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
    if (survey)
        writeFile("vectors", *survey);
    if (reuse)
        writeFile("reuse.csv", *reuse);
    const std::string region = platform.region.report();
    std::ofstream out("engine.json");
    out << R"({"status":")" << status << R"(","region":)" << region << "}\n";
    out.close();
    std::_Exit(out ? EXIT_SUCCESS : EXIT_FAILURE);
}

} // namespace pccsim
