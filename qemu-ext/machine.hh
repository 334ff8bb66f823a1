// The model as QEMU's vCPUs drive it.
//
// Not modelled: time, and accesses that fault, of which a plugin never hears.
// Until the guest has loaded its workload, and again after the measured
// region, only instructions are counted, which lets QEMU run at full speed.
//
// The working directory is the run's: guest/ is served to the guest, and
// progress and engine.json are written there.

#ifndef PCCSIM_QEMU_EXT_MACHINE_HH
#define PCCSIM_QEMU_EXT_MACHINE_HH

#include <atomic>
#include <deque>
#include <memory>

#include "model/sim/platform.hh"
#include "qemu-ext/decode.hh"
#include "qemu-ext/guest.hh"
#include "qemu-ext/handoff.hh"
#include "qemu-ext/options.hh"
#include "qemu-ext/page_tables.hh"
#include "qemu-ext/reuse_distance.hh"
#include "qemu-ext/survey.hh"

namespace pccsim
{

/** What translated code keeps up to date itself, for each vCPU. */
struct VcpuCounts
{
    uint64_t userInstructions;
    uint64_t kernelInstructions;
    uint64_t fetchPage;
    /** Each grows by a block's length, and calls timerExpired() from
     * timerExpiry on. */
    uint64_t userTimer;
    uint64_t kernelTimer;
    Survey::Vector blocks;

    static constexpr uint64_t timerExpiry = uint64_t{1} << 63;
};

class Machine : public Engine
{
  public:
    explicit Machine(const Options &options);

    /** Where a vCPU's countsOf is. It may move while vCPUs are being added. */
    std::function<VcpuCounts &(unsigned)> countsOf;
    /** Asks for all code to be translated again, as modelling() now says. */
    std::function<void()> retranslate;
    /**
     * Flushes QEMU's own TLB, which the guest cannot see. It starts small and
     * grows only when flushed, and its misses would take most of a run.
     */
    std::function<void(unsigned)> growQemuTlb;

    bool
    modelling() const
    {
        return _modelling;
    }

    void
    access(unsigned number, const Access &access, unsigned bytes)
    {
        Vcpu &vcpu = *byNumber[number];
        Core &core = vcpu.core;
        tables.core = number;
        const Core::Outcome outcome = core.translate(access, tables);
        if (observing)
            observe(number, access, outcome);
        const VirtAddr last{raw(access.address) + bytes - 1};
        if (pageNumber(last, PageSize::Base) !=
            pageNumber(access.address, PageSize::Base))
            core.translate({last, access.kind, access.user, access.pc},
                           tables);

        // gem5 makes two accesses of a 16-byte one, and the clocks must agree.
        const unsigned count = bytes > 8 ? 2 : 1;
        if (!access.user) {
            core.counters[Counters::KernelAccesses] += count;
            return;
        }
        core.counters[Counters::Accesses] += count;
        DumpControl &dump = vcpu.dump;
        dump.advance(dump.config.countsTime ? sinceLastAccess(number) : count);
    }

    void fetch(unsigned number, uint64_t pc);

    /** A vCPU's fuse has burnt out, in user code or in the kernel's. */
    void timerExpired(unsigned number, bool user);

    /** For WRMSR, `operand` is the value and `msr` the register. */
    void execute(unsigned number, Privileged::Op op, uint64_t operand,
                 uint32_t msr);

    /** Appends a line to the progress file. Any thread may call it. */
    void reportProgress() const;

    bool readMemory(PhysAddr address, void *data, size_t size) override;
    bool writeMemory(PhysAddr address, const void *data, size_t size) override;
    void interrupt(unsigned core, uint8_t vector) override;
    void announce(Event event) override;

    Guest guest;

  private:
    static constexpr uint64_t shortestGap = 1 << 15;
    static constexpr uint64_t longestGap = 1 << 25;

    struct Vcpu
    {
        Vcpu(Tracker &tracker, const JsonTable &hardware)
            : dump(tracker, DumpConfig::read(hardware)),
              core(CoreConfig::read(hardware), dump)
        {}

        DumpControl dump;
        Core core;
        uint64_t chargedKernelInstructions = 0;
        uint64_t lastAccess = 0;
        // In user instructions.
        uint64_t nextTlbGrowth = 0;
        uint64_t tlbGrowthGap = shortestGap;
    };

    void observe(unsigned number, const Access &access,
                 const Core::Outcome &outcome);
    void setTimers();
    uint64_t untilSurvey();
    void recordSurvey();
    void updateCounters(unsigned number);
    void writeDump(unsigned number);
    uint64_t sinceLastAccess(unsigned number);
    void setModelling(bool on);
    [[noreturn]] void finish(const char *status);

    PageTables tables;
    std::vector<std::unique_ptr<Tracker>> trackers;
    std::deque<Vcpu> vcpus;
    std::vector<Vcpu *> byNumber;
    Platform platform;
    std::optional<Handoff> handoff;
    std::optional<Survey> survey;
    std::optional<ReuseDistance> reuse;
    bool observing = false;
    bool _modelling = false;
    std::atomic<const char *> stage = "boot";
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_MACHINE_HH
