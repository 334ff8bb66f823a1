// One core's translation hardware: TLBs, walk caches, the path from the walker
// to the PCC, and the counters. An engine adds memory and, if it has it, time.

#ifndef PCCSIM_MODEL_CORE_HH
#define PCCSIM_MODEL_CORE_HH

#include <functional>

#include "model/counters.hh"
#include "model/dump_control.hh"
#include "model/tlb.hh"
#include "model/walk.hh"

namespace pccsim
{

class Core
{
  public:
    Core(const std::vector<TlbConfig> &tlbs, const WalkCacheConfig &caches,
         DumpControl &dump);

    struct Outcome
    {
        Fault fault = Fault::None;
        Mapping mapping;
        bool walked = false;
    };

    /** A whole translation at once. See complete() for Memory. */
    template <class Memory>
    Outcome
    translate(const Access &access, Memory &memory)
    {
        const Mapping *hit = lookupL1(access);
        if (!hit)
            hit = lookupL2(access);
        if (hit && !needsDirtyWalk(*hit, access))
            return {check(*hit, access), *hit, false};

        Walk walk = startWalk(access);
        complete(walk, memory);
        if (finishWalk(walk, hit != nullptr, 0))
            train(walk, 0);
        return {walk.fault(), walk.mapping(), true};
    }

    // The same in steps, for an engine that lets time pass between them.

    const Mapping *
    lookupL1(const Access &access)
    {
        const Mapping *hit = tlbs.lookupL1(access.address, access.kind);
        if (!hit)
            countIfUserData(Counters::L1Misses, access);
        return hit;
    }

    const Mapping *
    lookupL2(const Access &access)
    {
        const Mapping *hit = tlbs.lookupL2(access.address, access.kind);
        if (hit)
            countIfUserData(Counters::L2Hits, access);
        return hit;
    }

    /** Looks again for a miss that has waited, without counting it again. */
    const Mapping *lookupAgain(const Access &access);

    Fault
    check(const Mapping &mapping, const Access &access) const
    {
        return mapping.rights.permit(access, paging) ? Fault::None
                                                     : Fault::Protection;
    }

    bool
    needsDirtyWalk(const Mapping &mapping, const Access &access) const
    {
        return access.kind == Kind::Store && !mapping.dirty &&
               mapping.rights.permit(access, paging);
    }

    Walk
    startWalk(const Access &access)
    {
        return {access, paging, &walkCache};
    }

    /**
     * Counts a walk that has ended, and fills the TLBs from it.
     * @param for_dirty_bit It followed a hit on a clean entry.
     * @return Whether it is one to train() the tracker with.
     */
    bool finishWalk(const Walk &walk, bool for_dirty_bit, uint64_t cycles);

    void train(const Walk &walk, uint64_t cycles);

    void
    countIfUserData(Counters::Id id, const Access &access)
    {
        counters[id] += access.user && access.kind != Kind::Fetch;
    }

    /** The guest ran INVLPG. */
    void invlpg(VirtAddr address);
    /** A page fault drops cached translations, but leaves the PCC alone. */
    void forget(VirtAddr address);
    void flush(bool globals);
    /** The caller also flushes, if the write that changed it does. */
    void setPaging(const Paging &state);

    /** The dump's writes. Call it only while dump.due(). */
    std::vector<Write> takeDump();

    /** Counters since the start, by page-table root. */
    const Spaces &spaces();

    /** TLBs and walk caches are not saved, so their geometry may change. */
    void save(State &state) const;
    void load(State &state);

    /** The engine brings the counters that it keeps lazily up to date. */
    std::function<void()> settle = [] {};

    /** If set, it sees each walk that Counters::Walks counts. */
    std::function<void(const Walk &)> onWalk;

    /** It sees some of those to 4KB pages, and returns how many to skip. */
    std::function<uint64_t(const Walk &)> onSample;

    DumpControl &dump;
    TlbHierarchy tlbs;
    WalkCache walkCache;
    Paging paging;
    Counters counters;
    /** What the guest says that its kernel is doing on this core. */
    Account kernelAccount = Account::Kernel;

  private:
    void chargeSpace();

    uint64_t untilSample = 0;
    /** Since the last dump. */
    bool untimedWalks = false;
    Counters charged;
    Spaces totalSpaces;
    Spaces undumpedSpaces;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_CORE_HH
