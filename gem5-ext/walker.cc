// PccWalker's set-up, atomic and functional translation, and invalidations.
// walker_timing.cc has the timing path.

#include "gem5-ext/walker.hh"

#include "base/amo.hh"
#include "base/trace.hh"
#include "gem5-ext/dump_unit.hh"
#include "gem5-ext/platform.hh"
#include "mem/packet_access.hh"
#include "sim/system.hh"

namespace gem5
{

using pccsim::Counters;
using pccsim::Walk;

namespace
{

pccsim::Core
makeCore(const PccWalkerParams &p)
{
    return orFatal(p.name, [&] {
        const pccsim::JsonTable hardware(p.hardware);
        return pccsim::Core(pccsim::CoreConfig::read(hardware, p.node),
                            p.dump_unit->model);
    });
}

/** Ruby cannot always read a line that is on its way between caches. */
std::optional<uint64_t>
tryToRead(System &system, pccsim::PhysAddr address)
{
    uint64_t value = 0;
    Packet pkt(std::make_shared<Request>(raw(address), sizeof(value), 0,
                                         Request::funcRequestorId),
               MemCmd::ReadReq);
    pkt.dataStatic(&value);
    pkt.setSuppressFuncError();
    system.getSystemPort().sendFunctional(&pkt);
    return pkt.isError() ? std::nullopt : std::optional(value);
}

} // namespace

PccWalker::PccWalker(const PccWalkerParams &p)
    : ClockedObject(p), number(p.core_id), platform(*p.platform),
      dumpUnit(*p.dump_unit), core(makeCore(p)),
      freeTranslation(p.free_translation), system(*p.system),
      requestorId(system.getRequestorId(this)), l2Latency(p.l2_latency),
      fixedCycles(p.fixed_cycles), retryCycles(p.retry_cycles),
      assistCycles(p.assist_cycles),
      sampleAssist(p.sample_assist_ns * sim_clock::as_int::ns),
      walkers(p.walkers), trainOnWrongPath(p.train_on_wrong_path),
      port(*this,
           [this](PacketPtr pkt) { orFatal(*this, [&] { receive(pkt); }); }),
      atomicRead(std::make_shared<Request>(
          0, sizeof(uint64_t), Request::PHYSICAL | Request::PT_WALK,
          requestorId)),
      lookupEvent([this] { orFatal(*this, [this] { finishLookups(); }); },
                  name() + ".lookup"),
      assistEvent([this] { finishAssist(); }, name() + ".assist"),
      detourEvent([this] { orFatal(*this, [this] { goOn(); }); },
                  name() + ".detour"),
      ADD_STAT(checkedHits, statistics::units::Count::get(),
               "TLB hits compared with the page tables"),
      ADD_STAT(staleHits, statistics::units::Count::get(),
               "Of those, the ones that were stale as x86 allows"),
      ADD_STAT(unreadableHits, statistics::units::Count::get(),
               "Of those, the ones whose tables Ruby could not read"),
      ADD_STAT(drainsInMidWalk, statistics::units::Count::get(),
               "Drains that had to wait for a walk")
{
    fatal_if(!walkers, "%s needs at least one walker", name());
    if (p.check_hits)
        checker.emplace();
    orFatal(name(), [&] { core.addPlugin(pccsim::JsonTable(p.hardware)); });
    core.peek = [this](const Walk &walk) {
        const uint64_t value = peek(walk.entryAddress());
        recordRead(walk, value, checker ? checker->now() : 0);
        return value;
    };
    core.sampler.onAssist = [this] {
        assistOwed += system.isTimingMode() ? sampleAssist : 0;
    };
    platform.addCore(*this);
    dumpUnit.attach(number, core);

    for (size_t i = 0; i < Counters::Count; i++) {
        const auto &[stat_name, unit_name, meaning] = Counters::info[i];
        const statistics::units::Base *unit = statistics::units::Count::get();
        if (std::string_view(unit_name) == "cycles")
            unit = statistics::units::Cycle::get();
        counterStats.emplace_back(this, stat_name, unit, meaning)
            .functor([this, i] {
                return core.counters.values[i] - atReset.values[i];
            });
    }
}

Port &
PccWalker::getPort(const std::string &if_name, PortID idx)
{
    return if_name == "port" ? port : ClockedObject::getPort(if_name, idx);
}

RequestPtr
PccWalker::requestFor(const Walk &walk) const
{
    const unsigned group = walk.groupSize();
    auto request = std::make_shared<Request>(
        raw(group ? walk.groupAddress() : walk.entryAddress()),
        std::max(group, 1U) * sizeof(uint64_t),
        Request::PHYSICAL | Request::PT_WALK, requestorId);
    if (walk.need() == Walk::Need::Update) {
        // Not a conditional swap: when that fails it leaves the line clean,
        // though the cache may have promised a snooper a dirty one.
        request->setFlags(Request::ATOMIC_RETURN_OP);
        request->setAtomicOpFunctor(
            std::make_unique<AtomicGeneric3Op<uint64_t>>(
                walk.expected(), walk.bitsToSet(),
                [](uint64_t *entry, uint64_t expected, uint64_t bits) {
                    if (*entry == expected)
                        *entry |= bits;
                }));
    }
    return request;
}

std::optional<uint64_t>
PccWalker::AtomicMemory::read(const Walk &walk)
{
    if (!walker.platform.isMemory(walk.entryAddress(), 1))
        return std::nullopt;
    uint64_t value = 0;
    walker.atomicRead->setPaddr(raw(walk.entryAddress()));
    Packet pkt(walker.atomicRead, MemCmd::ReadReq);
    pkt.dataStatic(&value);
    walker.port.sendAtomic(&pkt);
    walker.recordRead(walk, value, walker.checker ? walker.checker->now() : 0);
    return value;
}

uint64_t
PccWalker::AtomicMemory::update(const Walk &walk)
{
    uint64_t before = 0;
    Packet pkt(walker.requestFor(walk), MemCmd::SwapReq);
    pkt.dataStatic(&before);
    walker.port.sendAtomic(&pkt);
    return before;
}

Walk::Group
PccWalker::AtomicMemory::readGroup(const Walk &walk)
{
    Walk::Group group{};
    Packet pkt(walker.requestFor(walk), MemCmd::ReadReq);
    pkt.dataStatic(group.data());
    walker.port.sendAtomic(&pkt);
    walker.recordGroup(walk, group,
                       walker.checker ? walker.checker->now() : 0);
    return group;
}

void
PccWalker::AtomicMemory::touch(pccsim::PhysAddr address, bool write)
{
    uint64_t value = 0;
    Packet pkt(walker.pluginRequest(address),
               write ? MemCmd::WriteReq : MemCmd::ReadReq);
    pkt.dataStatic(&value);
    walker.port.sendAtomic(&pkt);
}

std::optional<uint64_t>
PccWalker::FunctionalMemory::read(const Walk &walk)
{
    if (!walker.platform.isMemory(walk.entryAddress(), 1))
        return std::nullopt;
    return walker.core.peek(walk);
}

uint64_t
PccWalker::FunctionalMemory::update(const Walk &walk)
{
    // No time has passed since the read, so the entry cannot have changed.
    walker.system.physProxy.write<uint64_t>(
        raw(walk.entryAddress()), walk.expected() | walk.bitsToSet());
    return walk.expected();
}

Walk::Group
PccWalker::FunctionalMemory::readGroup(const Walk &walk)
{
    Walk::Group group{};
    walker.system.physProxy.readBlob(raw(walk.groupAddress()), group.data(),
                                     walk.groupSize() * sizeof(uint64_t));
    walker.recordGroup(walk, group,
                       walker.checker ? walker.checker->now() : 0);
    return group;
}

PccWalker::Outcome
PccWalker::translateForFree(const pccsim::Access &access)
{
    return translateAtOnce<FunctionalMemory>(access);
}

void
PccWalker::inherit(pccsim::WarmState state,
                   const pccsim::TlbChecker::Reader &read)
{
    // The core reads the tables behind each entry, and so shows the checker
    // what it may hold.
    core.inherit(std::move(state), [&](const Walk &walk) {
        const uint64_t value = read(walk.entryAddress());
        if (checker) {
            checker->setPcid(walk.paging.pcid);
            checker->recordRead(walk.access.address, walk.level(),
                                walk.entryAddress(), value, walk.paging.root,
                                checker->now());
        }
        return value;
    });
    setPaging(core.paging);
    resuming = true;
}

void
PccWalker::warmCaches(pccsim::PhysAddr address, bool dirty, RequestPort *outer)
{
    uint64_t value = 0;
    atomicRead->setPaddr(raw(address));
    for (const MemCmd::Command command : {MemCmd::ReadReq, MemCmd::WriteReq}) {
        Packet pkt(atomicRead, command);
        pkt.dataStatic(&value);
        (outer ? *outer : port).sendAtomic(&pkt);
        if (!dirty)
            break;
    }
}

uint64_t
PccWalker::peek(pccsim::PhysAddr address) const
{
    return platform.isMemory(address, 1)
               ? system.physProxy.read<uint64_t>(raw(address))
               : 0;
}

PccWalker::Outcome
PccWalker::translateFunctional(const pccsim::Access &access,
                               const pccsim::Paging &paging)
{
    const Walk walk = walkQuietly(access, paging, [this](const Walk &each) {
        return peek(each.entryAddress());
    });
    return {walk.fault(), walk.mapping(), true};
}

void
PccWalker::recordRead(const Walk &walk, uint64_t value, uint64_t issued)
{
    if (walk.readsHost())
        return;
    DPRINTF(PCCWalk, "%#x: level %d entry at %#x is %#x\n",
            raw(walk.access.address), walk.level(), raw(walk.entryAddress()),
            value);
    if (checker) {
        checker->recordRead(walk.access.address, walk.level(),
                            walk.entryAddress(), value, core.paging.root,
                            issued);
    }
}

void
PccWalker::recordGroup(const Walk &walk, const Walk::Group &group,
                       uint64_t issued)
{
    const uint64_t page = bytesOf(pccsim::PageSize::Base);
    const uint64_t first =
        raw(walk.access.address) & -(page * walk.groupSize());
    for (unsigned i = 0; checker && i < walk.groupSize(); i++) {
        checker->recordRead(pccsim::VirtAddr{first + i * page}, 0,
                            walk.groupAddress() + i * sizeof(uint64_t),
                            group[i], core.paging.root, issued);
    }
}

void
PccWalker::checkHit(const pccsim::Access &access,
                    const pccsim::Mapping &mapping)
{
    ++checkedHits;
    // A hit that was legal stays legal until the next invalidation. Reading
    // the tables is slow, so a repeated hit is checked only for user data.
    const pccsim::Rights &rights = mapping.rights;
    const CheckedHit hit{pageNumber(access.address, pccsim::PageSize::Base),
                         raw(mapping.translate(access.address)) >> 12,
                         uint64_t(rights.write | rights.user << 1 |
                                  rights.execute << 2 | mapping.dirty << 3),
                         raw(core.paging.root), checker->now()};
    if (std::exchange(recentlyChecked[hit[0] % recentlyChecked.size()], hit) ==
            hit &&
        (!access.user || access.kind == pccsim::Kind::Fetch))
        return;

    using Verdict = pccsim::TlbChecker::Verdict;
    bool readable = true;
    const Verdict verdict =
        checker->judge(access.address, mapping.withReach(access.address, 0),
                       core.paging.root, [&](pccsim::PhysAddr at) {
                           const auto entry = platform.isMemory(at, 1)
                                                  ? tryToRead(system, at)
                                                  : 0;
                           readable = readable && entry;
                           return entry.value_or(0);
                       });
    if (!readable) {
        ++unreadableHits;
        return;
    }
    panic_if(verdict == Verdict::Wrong,
             "%s: the TLB maps %#x to %#x, which x86 no longer allows", name(),
             raw(access.address), raw(mapping.translate(access.address)));
    staleHits += verdict == Verdict::Stale;
}

void
PccWalker::cancelWalks()
{
    for (InFlight &flight : walks)
        flight.cancelled = true;
    // An answer reads the page tables only as it ends.
    for (OnDetour &flight : detours)
        flight.cancelled |= !flight.detour.answers;
}

void
PccWalker::invlpg(pccsim::VirtAddr address)
{
    DPRINTF(PCCWalk, "INVLPG %#x\n", raw(address));
    core.invlpg(address);
    cancelWalks();
    if (checker)
        checker->invlpg(address);
}

void
PccWalker::pageFault(pccsim::VirtAddr address)
{
    DPRINTF(PCCWalk, "Page fault at %#x\n", raw(address));
    core.pageFault(address);
    cancelWalks();
    if (checker)
        checker->pageFault(address);
}

void
PccWalker::flush(bool globals)
{
    DPRINTF(PCCWalk, "Flush, %s global pages\n", globals ? "with" : "without");
    core.flush(globals);
    cancelWalks();
    if (checker)
        checker->flush(globals);
}

void
PccWalker::setPaging(const pccsim::Paging &paging)
{
    // A walk that ended now would fill the TLBs under the wrong PCID.
    if (paging.pcid != core.paging.pcid)
        cancelWalks();
    core.setPaging(paging);
    if (checker)
        checker->setPcid(paging.pcid);
}

void
PccWalker::resetStats()
{
    ClockedObject::resetStats();
    core.updateCounters();
    atReset = core.counters;
}

void
PccWalker::preDumpStats()
{
    ClockedObject::preDumpStats();
    core.updateCounters();
}

void
PccWalker::serialize(CheckpointOut &cp) const
{
    ClockedObject::serialize(cp);
    core.updateCounters();
    saveModel(cp, core);
}

void
PccWalker::unserialize(CheckpointIn &cp)
{
    ClockedObject::unserialize(cp);
    loadModel(cp, core);
}

} // namespace gem5
