// Drives the model from the accesses and instructions of QEMU's vCPUs.
//
// Not modelled: time, and accesses that fault, which QEMU never shows a
// plugin. The model is off until the guest has loaded its workload, and again
// after the region of interest (ROI). Only instructions are counted then,
// which lets QEMU run at full speed.
//
// The working directory is the run's: guest/ is served to the guest, and
// progress and engine.json are written there.

#ifndef PCCSIM_QEMU_EXT_MACHINE_HH
#define PCCSIM_QEMU_EXT_MACHINE_HH

#include <deque>
#include <memory>

#include "model/sim/platform.hh"
#include "qemu-ext/decode.hh"
#include "qemu-ext/guest.hh"
#include "qemu-ext/handoff.hh"
#include "qemu-ext/internals.hh"
#include "qemu-ext/lookahead.hh"
#include "qemu-ext/options.hh"
#include "qemu-ext/pacer.hh"
#include "qemu-ext/page_tables.hh"
#include "qemu-ext/progress.hh"
#include "qemu-ext/reuse_distance.hh"
#include "qemu-ext/survey.hh"

namespace pccsim
{

/** Per-vCPU counts that translated code updates inline, without a call. */
struct VcpuCounts
{
    uint64_t userInstructions;
    uint64_t kernelInstructions;
    uint64_t fetchPage;
    /** Instruction timers. At timerExpiry, QEMU calls timerExpired(). */
    uint64_t userTimer;
    uint64_t kernelTimer;
    /** Instructions since the vCPU's turn on the host's thread began. */
    uint64_t turn;
    /** ProfileTables::openCalls, for translated code to test. */
    uint64_t openCalls;
    /** Only a survey counts these two. Strings' accesses are left out. */
    Survey::Vector blocks;
    uint64_t accesses;

    /** About as long as a real interrupt between cores takes to arrive. */
    static constexpr uint64_t turnLength = 1000;
    static constexpr uint64_t timerExpiry = uint64_t{1} << 63;

    void
    archive(Archive &archive)
    {
        archive(userInstructions, kernelInstructions, fetchPage, userTimer,
                kernelTimer, turn, blocks, accesses);
    }
};

class Machine : public Engine
{
  public:
    explicit Machine(const Options &options);

    /** Every vCPU's counts, which move while vCPUs are being added. */
    VcpuCounts *counts = nullptr;
    /** Makes QEMU translate all code again, after loaded() has changed. */
    std::function<void()> retranslate;
    /** Ends the run with a checkpoint, after the current block. */
    std::function<void(const char *status)> checkpoint;

    VcpuCounts &
    countsOf(unsigned number) const
    {
        return counts[number];
    }

    /** Null unless there is a source profile. */
    SourceProfile *
    sources()
    {
        return platform.sources ? &*platform.sources : nullptr;
    }

    PhysAddr
    rootOf(unsigned number) const
    {
        return byNumber[number]->core.paging.root;
    }

    /**
     * QEMU translates a page of code once, so two pages can seem to be at one
     * address. The source profile numbers those, in a pc's unused top bits.
     */
    static uint64_t
    withAlias(uint64_t pc, uint16_t alias)
    {
        return pc ^ uint64_t { alias } << aliasShift;
    }

    /** Gives the pc of an access that is about to be made. */
    uint64_t
    takeAlias(uint64_t tagged)
    {
        constexpr unsigned top = 64 - aliasShift;
        const uint64_t pc = static_cast<int64_t>(tagged << top) >> top;
        platform.codeAlias = (pc ^ tagged) >> aliasShift;
        return pc;
    }

    bool
    booted() const
    {
        return _booted;
    }

    /** True from when the workload has loaded until the ROI ends. */
    bool
    loaded() const
    {
        return _loaded;
    }

    bool
    modelling() const
    {
        return _loaded && !survey;
    }

    /**
     * QEMU's own turns last until its next timer, which is millions of
     * instructions. A core that waits for another's answer would wait so long.
     * In a paced run, the Pacer ends the turns.
     */
    bool
    takesShortTurns() const
    {
        return _loaded && vcpus.size() > 1 && !pacer;
    }

    /** Whether ranBlock() must be called. A paced clock always needs it. */
    bool
    followsBlocks() const
    {
        return (tables.recentLines && _loaded) || paced;
    }

    /**
     * Nearly every access is to a page that was used lately, and needs only
     * counting. Returns false, having counted nothing, for any other.
     */
    template <Kind kind, bool user, bool keepsLines>
    [[gnu::always_inline]] bool
    quickAccess(unsigned number, uint64_t address)
    {
        constexpr uint64_t widest = 32;
        Vcpu &vcpu = *byNumber[number];
        const VirtAddr at{address};
        if ((user && !isUser(at)) ||
            (user && kind == Kind::Load && vcpu.lookahead.awake()) ||
            address % bytesOf(PageSize::Base) >
                bytesOf(PageSize::Base) - widest)
            return false;
        const Mapping *hit = vcpu.core.tlbs.lookupRecent(at, kind);
        if (!hit || (kind == Kind::Store && !hit->dirty))
            return false;
        if constexpr (keepsLines) {
            if (hit->uncacheable)
                return false;
            tables.recentLines->touchUnlessRecent(hit->translate(at), number,
                                                  kind == Kind::Store);
        }
        count(vcpu.core, user, 1);
        return true;
    }

    /** Whether quickAccess() may be called. */
    bool
    hasQuickAccesses() const
    {
        return !reuse && !vcpus.front().dump.config.countsTime;
    }

    /** Whether it records the lines that gem5's caches are to start with. */
    bool
    keepsLines() const
    {
        return tables.recentLines;
    }

    /**
     * The kind and the mode are constants, and all but a hit is out of line,
     * so that the compiler keeps it short.
     */
    template <Kind kind, bool user>
    [[gnu::flatten, gnu::noinline]] void
    access(unsigned number, VirtAddr address, uint64_t pc, unsigned bytes)
    {
        Vcpu &vcpu = *byNumber[number];
        if (kind == Kind::Load && user &&
            !vcpu.core.tlbs.lookupRecent(address, kind))
            vcpu.lookahead.scattered(vcpu.core.counters[Counters::Accesses]);
        Lookup lookup{{address, kind, user, pc}};
        if (const Mapping *hit = vcpu.core.lookupL1(lookup))
            finishAccess(number, lookup.access, bytes, *hit);
        else
            miss<kind, user>(number, address, pc, bytes, lookup.foundEntry);
    }

    void
    access(unsigned number, Kind kind, uint64_t address, uint64_t pc,
           unsigned bytes)
    {
        const VirtAddr at{address};
        // User code touches kernel memory only as it enters the kernel.
        const bool user = isUser(VirtAddr{pc | address});
        if (kind == Kind::Load && user)
            access<Kind::Load, true>(number, at, pc, bytes);
        else if (kind == Kind::Load)
            access<Kind::Load, false>(number, at, pc, bytes);
        else if (user)
            access<Kind::Store, true>(number, at, pc, bytes);
        else
            access<Kind::Store, false>(number, at, pc, bytes);
    }

    /** Only an instruction's first piece counts, and any in a new page. */
    void accessPiece(unsigned number, Kind kind, uint64_t address, uint64_t pc,
                     unsigned bytes);

    void
    fetch(unsigned number, uint64_t pc)
    {
        const VirtAddr address{pc};
        countsOf(number).fetchPage = pageNumber(address, PageSize::Base);
        if (!byNumber[number]->core.tlbs.lookupRecent(address, Kind::Fetch))
            translate(number, {address, Kind::Fetch, isUser(address), pc});
    }

    /**
     * QEMU runs a repeated string instruction again for each element.
     * This counts it, and returns true, only the first time.
     */
    bool startsString(unsigned number, uint64_t pc);
    void stringPass(unsigned number, uint64_t pc, unsigned accesses);
    /** Gives the block that ranBlock() is to be called with. */
    CodeBlock &addBlock(CodeBlock block);
    void ranBlock(unsigned number, CodeBlock &block);
    void turnEnded(unsigned number);
    /** User code has read the time. */
    void readClock(unsigned number);

    /** Does the work that is due after some number of instructions. */
    void timerExpired(unsigned number, bool user);

    /** For WRMSR, `operand` is the value and `msr` the register. */
    void execute(unsigned number, Privileged::Op op, uint64_t operand,
                 uint32_t msr);

    /** Appends a line to the progress file. Any thread may call it. */
    void reportProgress() const;

    /** Covers all that a checkpoint needs. Load it before any vCPU runs. */
    void archive(Archive &archive);
    /** Call it when the guest's memory is ready, before its first block. */
    void start();
    [[noreturn]] void finish(const char *status);

    bool readMemory(PhysAddr address, void *data, size_t size) override;
    bool writeMemory(PhysAddr address, const void *data, size_t size) override;
    void interrupt(unsigned core, uint8_t vector) override;
    void announce(Event event) override;

    Guest guest;

  private:
    static constexpr unsigned aliasShift = 48;
    static constexpr size_t mostCores = 64;
    static constexpr uint64_t passesBetweenChecks = 256;
    static constexpr uint64_t shortestGrowthGap = 1 << 15;
    static constexpr uint64_t longestGrowthGap = 1 << 25;

    struct Vcpu
    {
        Vcpu(const Guest &guest, Tracker &tracker, const JsonTable &hardware,
             unsigned node)
            : dump(tracker, DumpConfig::read(hardware)),
              core(CoreConfig::read(hardware, node), dump), lookahead(guest)
        {}

        DumpControl dump;
        Core core;
        Lookahead lookahead;
        uint64_t chargedKernelInstructions = 0;
        uint64_t lastAccess = 0;
        /** In the kernel, then in user mode: its pc and the count after it. */
        std::array<std::pair<uint64_t, uint64_t>, 2> lastString{};
        uint64_t stringPasses = 0;
        /** Of the last piece: the instructions before it, and its page. */
        uint64_t pieceTime = 0;
        uint64_t piecePage = 0;
        bool halted = false;
        /** The interrupt for a snapshot is not the guest's own work. */
        enum : uint8_t { Counting, AskedToPark, Parked } parking = Counting;
        /** Whose the kernel's work is, and then the user's. */
        std::array<CodeProfile::Owner, 2> owners{CodeBlock::nobody,
                                                 CodeBlock::nobody};
        // When flushQemuTlb() is next called, in user instructions.
        uint64_t nextTlbGrowth = 0;
        uint64_t tlbGrowthGap = shortestGrowthGap;

        void
        archive(Archive &archive)
        {
            archive(chargedKernelInstructions, lastAccess, lastString,
                    stringPasses, pieceTime, piecePage, halted, parking,
                    owners, nextTlbGrowth, tlbGrowthGap);
        }
    };

    template <Kind kind, bool user>
    [[gnu::flatten, gnu::noinline]] void
    miss(unsigned number, VirtAddr address, uint64_t pc, unsigned bytes,
         bool found_entry)
    {
        const Access access{address, kind, user, pc};
        tables.core = number;
        const Core::Outcome outcome =
            byNumber[number]->core.missL1({access, found_entry}, tables);
        finishAccess(number, access, bytes, outcome.mapping,
                     outcome.fault != Fault::None);
    }

    void
    finishAccess(unsigned number, const Access &access, unsigned bytes,
                 const Mapping &mapping, bool faulted = false)
    {
        Vcpu &vcpu = *byNumber[number];
        Core &core = vcpu.core;
        if (observing) {
            observe(number, access, mapping,
                    faulted || !mapping.rights.permit(access, core.paging));
        }
        if (access.kind == Kind::Load && access.user)
            vcpu.lookahead.load(access, bytes, mapping, core.paging.root);
        const VirtAddr last{raw(access.address) + bytes - 1};
        if (pageNumber(last, PageSize::Base) !=
            pageNumber(access.address, PageSize::Base))
            translate(number, {last, access.kind, access.user, access.pc});

        const bool timed = access.user && vcpu.dump.config.countsTime;
        count(core, access.user, timed ? sinceLastAccess(number) : 1);
    }

    static void
    count(Core &core, bool user, uint64_t time)
    {
        core.counters[user ? Counters::Accesses : Counters::KernelAccesses]++;
        if (user)
            core.advance(time);
    }

    [[gnu::noinline]] void translate(unsigned number, Access access);
    void observe(unsigned number, const Access &access, const Mapping &mapping,
                 bool faulted);
    /** Sets each timer to expire by the next limit, reading or snapshot. */
    void setTimers();
    uint64_t untilSurvey();
    void recordSurvey();
    void checkHandoff();
    void updateCounters(unsigned number);
    /** Call it after anything that may change whose a core's work is. */
    void updateOwners(unsigned number);
    void updateOwners();
    void writeMsr(unsigned number, uint32_t msr, uint64_t value);
    void deliver(unsigned number, const Message &message);
    [[gnu::noinline]] uint64_t sinceLastAccess(unsigned number);
    void timeSleep(unsigned number, bool halted);
    void setLoaded(bool on);
    void keepPace();
    Progress::Counts instructions() const;
    bool stopsAt(unsigned number, PhysAddr request);
    void archiveRun(Archive &archive);

    const Options &options;
    PageTables tables;
    std::vector<std::unique_ptr<Tracker>> trackers;
    std::deque<Vcpu> vcpus;
    std::array<Vcpu *, mostCores> byNumber{};
    Platform platform;
    std::optional<Handoff> handoff;
    std::optional<Pacer> pacer;
    /** The pacer has taken the guest's clock over, at `pacedFrom`. */
    bool paced = false;
    uint64_t pacedFrom = 0;
    std::optional<Survey> survey;
    std::optional<ReuseDistance> reuse;
    /** By the workloads, from their start. Only a sampled run counts them. */
    uint64_t clockReads = 0;
    bool observing = false;
    bool _booted = false;
    bool _loaded = false;
    /** A core's request to the host, which a checkpoint left unanswered. */
    std::optional<std::pair<unsigned, PhysAddr>> unanswered;
    uint64_t nextCheckpoint = Platform::never;
    Progress progress;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_MACHINE_HH
