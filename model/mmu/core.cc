#include "model/mmu/core.hh"

#include <utility>

namespace pccsim
{

CoreConfig
CoreConfig::read(const JsonTable &hardware)
{
    const JsonTable machine = hardware["machine"];
    CoreConfig config{{}, WalkCacheConfig::read(machine["walk_cache"])};
    for (const std::string &name : machine["tlb"].names())
        config.tlbs.push_back(TlbConfig::read(name, machine["tlb"][name]));
    return config;
}

Core::Core(const CoreConfig &config, DumpControl &dump)
    : dump(dump), tlbs(config.tlbs), walkCache(config.walkCaches)
{}

const Mapping *
Core::lookupAgain(Lookup &lookup, unsigned last_level)
{
    const Access &access = lookup.access;
    const Mapping *entry = tlbs.lookupL1(access.address, access.kind);
    if (!entry && last_level == 2)
        entry = tlbs.lookupL2(access.address, access.kind);
    if (entry && !lookup.foundEntry)
        countIfUserData(Counters::MergedMisses, access);
    return ifSufficient(lookup, entry);
}

void
Core::dropDuplicate(const Access &access)
{
    if (tlbs.lookupL1(access.address, access.kind) ||
        tlbs.lookupL2(access.address, access.kind))
        tlbs.invalidate(access.address);
}

bool
Core::finishWalk(const Walk &walk, bool for_dirty_bit, uint64_t cycles,
                 bool train_now)
{
    const Access &access = walk.access;
    counters[Counters::BitUpdates] += walk.updates;
    if (for_dirty_bit)
        tlbs.invalidate(access.address);
    if (walk.fault() != Fault::None) {
        counters[Counters::FaultedWalks]++;
        return false;
    }

    const Mapping &mapping = walk.mapping();
    const auto victim = tlbs.fill(access.address, access.kind, mapping);
    if (victim && isUser(victim->address))
        dump.evicted(paging.root, victim->address, victim->size);
    if (for_dirty_bit) {
        counters[Counters::DirtyWalks]++;
        return false;
    }
    if (access.kind == Kind::Fetch) {
        counters[Counters::FetchWalks] += access.user;
    } else if (!access.user) {
        counters[Counters::KernelWalks]++;
    } else {
        counters[Counters::Walks]++;
        counters[Counters::HugeWalks] += mapping.size == PageSize::Huge;
        counters[Counters::GiantWalks] += mapping.size == PageSize::Giant;
        counters[Counters::WalkLoads] += walk.reads;
        counters[Counters::WalkCycles] += cycles;
        untimedWalks |= cycles == 0;
        if (onWalk)
            onWalk(walk);
        if (mapping.size == PageSize::Base && !untilSample--)
            untilSample = onSample ? onSample(walk) : 0;
    }
    const bool trains = isUser(access.address);
    if (trains && train_now)
        train(walk, cycles);
    return trains;
}

void
Core::train(const Walk &walk, uint64_t cycles)
{
    dump.observe({walk.paging.root, walk.access, walk.mapping().size,
                  walk.reads, cycles, walk.wasWarm(PageSize::Huge),
                  walk.wasWarm(PageSize::Giant)});
}

void
Core::invlpg(VirtAddr address)
{
    counters[Counters::Invlpgs]++;
    tlbs.invalidate(address);
    // INVLPG empties the paging-structure caches, whatever the address.
    walkCache.flush();
    dump.tracker.invalidate(paging.root, address);
}

void
Core::pageFault(VirtAddr address)
{
    tlbs.invalidate(address);
    walkCache.invalidate(address);
}

void
Core::flush(bool globals)
{
    counters[Counters::Flushes]++;
    tlbs.flush(globals);
    walkCache.flush();
}

void
Core::setPaging(const Paging &state)
{
    if (state.root != paging.root)
        chargeAddressSpace();
    paging = state;
}

void
Core::chargeAddressSpace()
{
    updateCounters();
    const Counters used = counters - charged;
    charged = counters;
    if (used[Counters::Instructions] || used[Counters::Accesses]) {
        sinceStart[paging.root] += used;
        sinceDump[paging.root] += used;
    }
}

std::vector<Write>
Core::takeDump()
{
    chargeAddressSpace();
    counters[Counters::Dumps]++;
    // If some walks were not timed, the cycle counts would make walks look
    // cheap to the guest, so the dump gives none.
    if (std::exchange(untimedWalks, false)) {
        for (auto &[root, used] : sinceDump)
            used[Counters::UserCycles] = used[Counters::WalkCycles] = 0;
    }
    std::vector<Write> writes = dump.take(sinceDump);
    sinceDump.clear();
    return writes;
}

const CountersByRoot &
Core::spaces()
{
    chargeAddressSpace();
    return sinceStart;
}

void
Core::archive(Archive &archive)
{
    archive(untimedWalks, kernelAccount, paging.root, paging.writeProtect,
            paging.noExecute, paging.globalPages, counters, charged,
            sinceStart, sinceDump);
}

} // namespace pccsim
