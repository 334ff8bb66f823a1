// One core's sampler, which stands for the performance-monitoring hardware
// that real processors have. The PCC's software rivals use it in the PCC's
// place. It does one of three things, and only for user mode:
//
//     PCC_SAMPLE_MISSES      records every Nth load or store that retires
//                            after a walk, as Intel's PEBS does;
//     PCC_SAMPLE_OPERATIONS  records every Nth instruction, and any walk that
//                            it made, as AMD's IBS does;
//     PCC_SAMPLE_CLOCK       records nothing, and interrupts on the PCC's
//                            clock, as a scanner's timer would.
//
// Not modelled: PEBS's skid and IBS's micro-ops. A record names its address
// space, which real software must work out from context switches.

#ifndef PCCSIM_MODEL_MMU_SAMPLER_HH
#define PCCSIM_MODEL_MMU_SAMPLER_HH

#include "model/mmu/dump_control.hh"

namespace pccsim
{

class Sampler
{
  public:
    static constexpr uint64_t never = UINT64_MAX;

    Sampler(Counters &counters, const DumpConfig &clock)
        : counters(counters), interval(clock.interval)
    {}

    /** Called whenever due() holds. The engine then calls take(). */
    std::function<void()> onDue = [] {};
    /** Called for each record that takes a microcode assist. */
    std::function<void()> onAssist = [] {};

    /** Handles the registers from PCC_MSR_SAMPLES to PCC_MSR_SAMPLES_READ. */
    void writeMsr(uint32_t msr, uint64_t value);

    /** As DumpControl::advance(). */
    void
    advance(uint64_t units)
    {
        untilPulse -= static_cast<int64_t>(units);
        if (untilPulse <= 0)
            pulse();
    }

    bool
    watchesMisses() const
    {
        return kind == PCC_SAMPLE_MISSES || kind == PCC_SAMPLE_OPERATIONS;
    }

    /** An access that retires has made a walk. */
    void missed(PhysAddr root, const Access &access);

    /** The count of instructions from which retired() has work to do. */
    uint64_t
    nextSample() const
    {
        return sampleAt;
    }

    /** The count of user instructions has grown. */
    void
    retired()
    {
        if (counters[Counters::Instructions] >= sampleAt)
            sampleOperation();
    }

    bool
    due() const
    {
        return pending.vector || !pending.writes.empty();
    }

    Message take();
    void archive(Archive &archive);

    /** While this is set, it neither records nor interrupts. */
    bool frozen = false;

  private:
    int64_t pulseLength() const;
    void pulse();
    void tagOperation();
    void sampleOperation();
    void record(pcc_sample sample);
    void interrupt();

    int64_t untilPulse = INT64_MAX;
    uint64_t sampleAt = never;
    uint8_t kind = PCC_SAMPLE_NOTHING;
    uint8_t vector = 0;
    uint16_t threshold = 0;
    uint32_t period = 0;
    uint32_t misses = 0;
    uint32_t jitter = 0;
    PhysAddr buffer{};
    uint64_t written = 0;
    uint64_t read = 0;
    /** It has interrupted, and the guest has not yet said what it has read. */
    bool awaitsGuest = false;
    pcc_sample tagged{};
    Message pending;
    Counters &counters;
    const uint64_t interval;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_SAMPLER_HH
