#include "qemu-ext/machine.hh"

#include <cstdlib>
#include <fstream>
#include <utility>

#include "model/mmu/load.hh"

namespace pccsim
{

Machine::Machine(const Options &options)
    : guest(options.hardware["machine"].get<uint64_t>("memory"),
            options.qtestFd),
      options(options), tables(guest), platform(*this, "guest")
{
    const JsonTable &hardware = options.hardware;
    const auto nodeOfCore =
        hardware["machine"].get<std::vector<uint64_t>>("node_of_core");
    platform.addHost(hardware);
    for (unsigned number = 0; number < nodeOfCore.size(); number++) {
        if (trackers.empty() || !hardware["pcc"].get<bool>("shared"))
            trackers.push_back(makeTracker(hardware));
        Vcpu &vcpu = vcpus.emplace_back(guest, *trackers.back(), hardware,
                                        nodeOfCore[number]);
        vcpu.core.addPlugin(hardware);
        vcpu.core.peek = [this](const Walk &walk) {
            return tables.read(walk, true).value_or(0);
        };
        vcpu.core.updateCounters = [this, number] { updateCounters(number); };
        vcpu.dump.onDue = [this, number, &vcpu] {
            deliver(number, {vcpu.core.takeDump(), vcpu.dump.vector()});
        };
        vcpu.core.sampler.onDue = [this, number, &vcpu] {
            deliver(number, vcpu.core.sampler.take());
        };
        byNumber.at(number) = &vcpu;
        platform.addCore(number, vcpu.core);
    }
    if (options.snapshots)
        handoff.emplace(platform, guest, options.warmLines, nodeOfCore);
    if (handoff && options.warmLines) {
        tables.recentLines = &handoff->recentLines;
        if (std::ifstream rates{"snapshots/pace"})
            pacer.emplace(vcpus.size(), rates);
        else
            platform.wakeups.recordTo("wakeups");
    }
    if (options.survey)
        survey.emplace();
    if (options.profileWalks)
        platform.roi.profileWalks("walks.csv");
    if (options.profileSources)
        platform.profileSources("sources.json");
    if (options.profileReuse)
        reuse.emplace();
    observing = tables.recentLines || reuse;
}

void
Machine::translate(unsigned number, Access access)
{
    tables.core = number;
    byNumber[number]->core.translate(access, tables);
}

void
Machine::observe(unsigned number, const Access &access, const Mapping &mapping,
                 bool faulted)
{
    if (tables.recentLines && !faulted && !mapping.uncacheable) {
        tables.recentLines->touch(mapping.translate(access.address), number,
                                  access.kind == Kind::Store);
    }
    if (mapping.uncacheable && access.kind == Kind::Store &&
        mapping.translate(access.address) == Wakeups::interruptCommand) {
        platform.wakeups.sentInterrupt(number);
        if (pacer) {
            pacer->endTurn();
            endTurn(number);
        }
    }
    if (reuse && access.user && platform.roi.measuring() &&
        number < platform.roi.countedCores())
        reuse->touch(byNumber[number]->core.paging.root, access.address);
}

uint64_t
Machine::untilSurvey()
{
    const auto now = survey ? platform.roi.measured() : std::nullopt;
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
            totals[i] += countsOf(number).blocks[i];
    }
    if (survey)
        survey->record(totals);
}

void
Machine::setTimers()
{
    const auto until = [this](Account account) {
        return handoff ? handoff->until(
                             Counters::idOf(Counters::Instructions, account))
                       : Platform::never;
    };
    // The instructions may run on any core, so each gets an equal share.
    const auto timer = [this](uint64_t left) {
        return VcpuCounts::timerExpiry -
               std::clamp<uint64_t>(left / vcpus.size(), 1,
                                    VcpuCounts::timerExpiry);
    };
    const uint64_t user =
        std::min({platform.untilLimit(), untilSurvey(), until(Account::User)});
    for (unsigned number = 0; number < vcpus.size(); number++) {
        const uint64_t now = countsOf(number).userInstructions;
        const Vcpu &vcpu = vcpus[number];
        const uint64_t next =
            std::min(vcpu.nextTlbGrowth, vcpu.core.sampler.nextSample());
        const uint64_t own = std::max(next, now + 1) - now;
        countsOf(number).userTimer =
            std::max(timer(user), VcpuCounts::timerExpiry - own);
        countsOf(number).kernelTimer = timer(until(vcpu.core.kernelAccount));
    }
}

void
Machine::timerExpired(unsigned number, bool user)
{
    Vcpu &vcpu = vcpus[number];
    if (const uint64_t now = countsOf(number).userInstructions;
        now >= vcpu.nextTlbGrowth) {
        vcpu.lookahead.qemuTlb.findIn(flushQemuTlb(number));
        vcpu.nextTlbGrowth = now + vcpu.tlbGrowthGap;
        vcpu.tlbGrowthGap =
            std::min(vcpu.tlbGrowthGap * 3 / 2, longestGrowthGap);
        // A checkpoint loses what QEMU's TLB holds, which is now nothing.
        if (instructions().user >= nextCheckpoint) {
            nextCheckpoint = Platform::never;
            checkpoint("paused");
        }
    }
    if (user) {
        updateCounters(number);
        vcpu.core.sampler.retired();
        platform.checkLimit(number);
    }
    if (!untilSurvey())
        recordSurvey();
    checkHandoff();
    setTimers();
}

void
Machine::checkHandoff()
{
    if (!handoff || !handoff->check())
        return;
    for (Vcpu &vcpu : vcpus)
        vcpu.parking = Vcpu::AskedToPark;
    updateOwners();
}

void
Machine::updateOwners(unsigned number)
{
    if (!tables.recentLines)
        return;
    Vcpu &vcpu = *byNumber[number];
    const bool counted =
        platform.roi.measuring() && number < platform.roi.countedCores();
    for (const bool user : {false, true}) {
        vcpu.owners[user] =
            counted && (user || vcpu.parking == Vcpu::Counting)
                ? platform.code.ownerOf(number, vcpu.core, user)
                : CodeBlock::nobody;
    }
}

void
Machine::updateOwners()
{
    for (unsigned number = 0; number < vcpus.size(); number++)
        updateOwners(number);
}

void
Machine::updateCounters(unsigned number)
{
    Vcpu &vcpu = vcpus[number];
    const VcpuCounts &now = countsOf(number);
    Counters &counters = vcpu.core.counters;
    counters[Counters::Instructions] = now.userInstructions;
    if (survey) {
        counters[Counters::Accesses] =
            now.accesses + counters[Counters::StringAccesses];
    }
    const uint64_t kernel =
        now.kernelInstructions -
        std::exchange(vcpu.chargedKernelInstructions, now.kernelInstructions);
    if (vcpu.parking == Vcpu::Counting)
        counters.of(Counters::Instructions, vcpu.core.kernelAccount) += kernel;
}

uint64_t
Machine::sinceLastAccess(unsigned number)
{
    const VcpuCounts &now = countsOf(number);
    const uint64_t time = now.userInstructions + now.kernelInstructions +
                          vcpus[number].stringPasses;
    return time - std::exchange(vcpus[number].lastAccess, time);
}

void
Machine::deliver(unsigned number, const Message &message)
{
    for (const Write &write : message.writes)
        guest.write(write.address, write.bytes.data(), write.bytes.size());
    if (message.vector)
        guest.interrupt(number, message.vector);
}

void
Machine::accessPiece(unsigned number, Kind kind, uint64_t address, uint64_t pc,
                     unsigned bytes)
{
    Vcpu &vcpu = *byNumber[number];
    const VcpuCounts &now = countsOf(number);
    const uint64_t time = now.userInstructions + now.kernelInstructions;
    const VirtAddr last{address + bytes - 1};
    const uint64_t page = pageNumber(last, PageSize::Base);
    const bool moved = std::exchange(vcpu.piecePage, page) != page;
    if (std::exchange(vcpu.pieceTime, time) != time)
        access(number, kind, address, pc, bytes);
    else if (moved)
        translate(number, {last, kind, isUser(VirtAddr{pc | address}), pc});
}

bool
Machine::startsString(unsigned number, uint64_t pc)
{
    VcpuCounts &now = countsOf(number);
    const bool user = isUser(VirtAddr{pc});
    uint64_t &retired = user ? now.userInstructions : now.kernelInstructions;
    auto &last = byNumber[number]->lastString[user];
    if (last == std::pair(pc, retired))
        return false;
    last = {pc, ++retired};
    return true;
}

void
Machine::stringPass(unsigned number, uint64_t pc, unsigned accesses)
{
    Vcpu &vcpu = *byNumber[number];
    const bool user = isUser(VirtAddr{pc});
    if (takesShortTurns())
        countsOf(number).turn++;
    vcpu.core.counters.of(Counters::StringAccesses,
                          user ? Account::User : vcpu.core.kernelAccount) +=
        accesses;
    if (const CodeBlock *block =
            handoff ? handoff->trace.current(number) : nullptr) {
        const CodeProfile::Owner owner = vcpu.owners[user].inString();
        handoff->trace.ranString(number, owner, accesses);
        if (paced &&
            pacer->ran(number, owner.kind, accesses * block->stringCycles))
            endTurn(number);
    }
    if (++vcpu.stringPasses % passesBetweenChecks == 0)
        checkHandoff();
}

CodeBlock &
Machine::addBlock(CodeBlock block)
{
    if (pacer) {
        uint64_t pc = raw(block.pc);
        for (const uint16_t instructions : block.instructions) {
            block.cycles += instructions * pacer->rateAt(VirtAddr{pc}, false);
            pc += 1 << CodeProfile::pieceShift;
        }
        block.stringCycles = pacer->rateAt(VirtAddr{block.last.pc}, true);
    }
    return handoff.value().trace.keep(block);
}

void
Machine::ranBlock(unsigned number, CodeBlock &block)
{
    const CodeProfile::Owner owner = byNumber[number]->owners[block.user];
    if (handoff)
        handoff->trace.ran(number, owner, block);
    if (!pacer)
        return;
    if (pacer->ran(number, owner.kind, block.cycles))
        endTurn(number);
    if (block.pauses)
        pacer->paused(number, owner.kind);
}

void
Machine::turnEnded(unsigned number)
{
    countsOf(number).turn = 0;
    if (std::exchange(vcpus[number].halted, false))
        platform.wakeups.woke(number);
    else
        endTurn(number);
}

void
Machine::readClock(unsigned number)
{
    const Workloads &workloads = platform.roi.workloads;
    const PhysAddr root = workloads.masterOf(vcpus[number].core.paging.root);
    clockReads += workloads.numberOf(root) != 0;
}

void
Machine::timeSleep(unsigned number, bool halted)
{
    // A core is seen to have woken only as it returns from the interrupt, so
    // this clock leaves out the tick that each instruction takes.
    platform.sleepTimer.setHalted(number, halted, [this] {
        const Progress::Counts busy = instructions();
        return handoff || survey ? guestClock() - busy.user - busy.kernel : 0;
    });
}

void
Machine::writeMsr(unsigned number, uint32_t msr, uint64_t value)
{
    Vcpu &vcpu = vcpus[number];
    if (msr == PCC_MSR_HOST && stopsAt(number, PhysAddr{value}))
        return;
    if (msr == PCC_MSR_PARK && vcpu.parking == Vcpu::AskedToPark)
        vcpu.parking = Vcpu::Parked;
    platform.writeMsr(number, msr, value);
    setTimers();
    updateOwners(number);
    if (msr == PCC_MSR_CONTROL && vcpu.dump.ticking()) {
        sinceLastAccess(number);
        setLoaded(true);
    }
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
        if (Platform::owns(msr))
            writeMsr(number, msr, operand);
        return;
    case Privileged::Op::Iret:
        timeSleep(number, false);
        if (vcpu.parking == Vcpu::Parked) {
            updateCounters(number);
            vcpu.parking = Vcpu::Counting;
            updateOwners(number);
        }
        return;
    case Privileged::Op::Hlt:
        timeSleep(number, true);
        platform.wakeups.halted(number);
        if (pacer)
            pacer->halted(number);
        // This makes the first block that it runs on waking call turnEnded().
        vcpu.halted = true;
        countsOf(number).turn = VcpuCounts::turnLength;
        return;
    case Privileged::Op::WriteCr3:
        paging.root = PhysAddr{operand & pte::frame};
        paging.pcid = operand & PCC_CR3_PCID;
        vcpu.core.setPaging(paging);
        if (!(operand & PCC_CR3_KEEP))
            vcpu.core.flush(false);
        updateOwners(number);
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
    countsOf(number).fetchPage = 0;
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
Machine::setLoaded(bool on)
{
    // For a few last scripts, that would cost more than it saves.
    if (std::exchange(_loaded, on) != on && (on || !options.oneRegion))
        retranslate();
    if (pacer && !std::exchange(paced, true)) {
        pacedFrom = guestInstructions();
        keepPace();
    }
}

void
Machine::keepPace()
{
    replaceClock([this] {
        return pacedFrom + static_cast<uint64_t>(pacer ? pacer->now() : 0);
    });
}

void
Machine::announce(Event event)
{
    switch (event) {
    case Event::Booted:
        progress.enter(Progress::Load, instructions());
        _booted = true;
        break;
    case Event::Loaded:
        // Start well before the ROI, since QEMU retranslates after a delay.
        setLoaded(true);
        if (handoff)
            handoff->loaded();
        return;
    case Event::Parked:
        if (handoff && handoff->parked())
            finish("loaded");
        return;
    case Event::ParkFailed:
        // A core that did not stop in time may never hear of the request.
        for (unsigned number = 0; number < vcpus.size(); number++) {
            updateCounters(number);
            vcpus[number].parking = Vcpu::Counting;
        }
        updateOwners();
        if (handoff)
            handoff->parkFailed();
        return;
    case Event::MeasureStart:
        progress.enter(Progress::Region, instructions());
        for (Vcpu &vcpu : vcpus) {
            vcpu.nextTlbGrowth = 0;
            vcpu.tlbGrowthGap = shortestGrowthGap;
        }
        if (pacer)
            pacer->start();
        break;
    case Event::MeasureStop:
        progress.enter(Progress::Finish, instructions());
        setLoaded(false);
        if (pacer)
            pacer->stop();
        break;
    case Event::Done:
        finish("done");
    case Event::Panic:
        finish("panic");
    default:
        return;
    }
    updateOwners();
}

Progress::Counts
Machine::instructions() const
{
    Progress::Counts sum;
    for (unsigned number = 0; number < vcpus.size(); number++) {
        const VcpuCounts &now = countsOf(number);
        sum.user += __atomic_load_n(&now.userInstructions, __ATOMIC_RELAXED);
        sum.kernel +=
            __atomic_load_n(&now.kernelInstructions, __ATOMIC_RELAXED);
    }
    return sum;
}

void
Machine::reportProgress() const
{
    progress.report(instructions());
}

void
Machine::finish(const char *status)
{
    if (survey)
        writeFile("vectors", survey->text());
    if (handoff) {
        writeFile("snapshots/clock_reads", std::to_string(clockReads));
        handoff->trace.settleAll();
        const std::vector<CodeProfile::Row> rows = platform.code.take();
        writeFile("snapshots/code",
                  {reinterpret_cast<const char *>(rows.data()),
                   rows.size() * sizeof(CodeProfile::Row)});
    }
    if (pacer)
        writeFile("snapshots/paced", pacer->report());
    if (reuse)
        writeFile("reuse.csv", reuse->csv());
    platform.roi.writeOutcome("engine.json", status);
    std::_Exit(EXIT_SUCCESS);
}

} // namespace pccsim
