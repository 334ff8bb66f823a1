#include "model/core.hh"

#include <utility>

namespace pccsim
{

Core::Core(const std::vector<TlbConfig> &tlbs, const WalkCacheConfig &caches,
           DumpControl &dump)
    : dump(dump), tlbs(tlbs), walkCache(caches)
{}

const Mapping *
Core::lookupAgain(const Access &access)
{
    const Mapping *hit = tlbs.lookupL1(access.address, access.kind);
    return hit ? hit : tlbs.lookupL2(access.address, access.kind);
}

bool
Core::finishWalk(const Walk &walk, bool for_dirty_bit, uint64_t cycles)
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
    return isUser(access.address);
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
Core::forget(VirtAddr address)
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
        chargeSpace();
    paging = state;
}

void
Core::chargeSpace()
{
    settle();
    const Counters used = counters - charged;
    charged = counters;
    if (used[Counters::Instructions] || used[Counters::Accesses]) {
        totalSpaces[paging.root] += used;
        undumpedSpaces[paging.root] += used;
    }
}

std::vector<Write>
Core::takeDump()
{
    chargeSpace();
    counters[Counters::Dumps]++;
    // Cycles that leave some walks out would tell the guest that walks are
    // free.
    if (std::exchange(untimedWalks, false)) {
        for (auto &[root, used] : undumpedSpaces)
            used[Counters::UserCycles] = used[Counters::WalkCycles] = 0;
    }
    std::vector<Write> writes = dump.take(undumpedSpaces);
    undumpedSpaces.clear();
    return writes;
}

const Spaces &
Core::spaces()
{
    chargeSpace();
    return totalSpaces;
}

void
Core::save(State &state) const
{
    state.put(untimedWalks, kernelAccount, paging.root, paging.writeProtect,
              paging.noExecute, paging.globalPages);
    counters.save(state);
    charged.save(state);
    saveCounters(state, totalSpaces);
    saveCounters(state, undumpedSpaces);
}

void
Core::load(State &state)
{
    state.get(untimedWalks, kernelAccount, paging.root, paging.writeProtect,
              paging.noExecute, paging.globalPages);
    counters.load(state);
    charged.load(state);
    loadCounters(state, totalSpaces);
    loadCounters(state, undumpedSpaces);
}

} // namespace pccsim
