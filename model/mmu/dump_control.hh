// One core's PCC registers and dump clock. They decide when the tracker's
// contents are dumped to guest memory, and which bytes the dump consists of.

#ifndef PCCSIM_MODEL_MMU_DUMP_CONTROL_HH
#define PCCSIM_MODEL_MMU_DUMP_CONTROL_HH

#include <functional>
#include <vector>

#include "model/base/json_table.hh"
#include "model/counters.hh"
#include "model/tracker.hh"

namespace pccsim
{

struct DumpConfig
{
    /** In nanoseconds if countsTime is set, and otherwise in accesses. */
    uint64_t interval = 6000000;
    bool whenFull = false;
    bool countsTime = false;

    static DumpConfig read(const JsonTable &hardware);
};

/** Bytes that the engine is to write to guest memory. */
struct Write
{
    PhysAddr address{};
    std::vector<uint8_t> bytes;

    static Write
    of(PhysAddr address, const void *data, size_t size)
    {
        const auto *first = static_cast<const uint8_t *>(data);
        return {address, {first, first + size}};
    }

    void
    archive(Archive &archive)
    {
        archive(address, bytes);
    }
};

/** Each write must be visible before the next, and the last before any
 * interrupt. */
struct Message
{
    std::vector<Write> writes;
    /** 0 if no interrupt follows. */
    uint8_t vector = 0;
};

class DumpControl
{
  public:
    static constexpr uint64_t maxInterval = uint64_t{1} << 48;

    /** @throws std::invalid_argument for an interval out of range. */
    DumpControl(Tracker &tracker, const DumpConfig &config);

    /** Called whenever due() holds. The engine then calls take(). */
    std::function<void()> onDue = [] {};

    /** Handles the registers from PCC_MSR_AREA to PCC_MSR_DUMP. */
    void writeMsr(uint32_t msr, uint64_t value);

    void
    advance(uint64_t units)
    {
        elapsed += units;
        if (elapsed >= deadline)
            onDue();
    }

    void
    observe(const WalkRecord &walk)
    {
        if (!(control & PCC_CONTROL_TRACK))
            return;
        tracker.observe(walk, control);
        if (config.whenFull && due())
            onDue();
    }

    void
    evicted(PhysAddr root, VirtAddr address, PageSize size)
    {
        if (control & PCC_CONTROL_TRACK)
            tracker.evicted(root, address, size);
    }

    /** Stops the clock, so that no dump falls after the region of interest. */
    void freeze();
    /** Restarts the clock from where it stopped. */
    void thaw();

    /** The PCC_REASON_* for which a dump may be taken now, or 0. */
    uint32_t due() const;

    /** Empties the tracker into a dump. */
    std::vector<Write> take(const CountersByRoot &spaces);

    PhysAddr
    area() const
    {
        return _area;
    }

    uint8_t
    vector() const
    {
        return control & PCC_CONTROL_VECTOR;
    }

    bool
    ticking() const
    {
        return (control & PCC_CONTROL_CLOCK) && !frozen;
    }

    /** The tracker, which cores may share, is saved by its owner. */
    void archive(Archive &archive);

    Tracker &tracker;
    const DumpConfig config;

  private:
    bool
    areaFree() const
    {
        return raw(_area) && acknowledged == sequence;
    }

    void updateDeadline();

    PhysAddr _area{};
    uint64_t control = 0;
    uint64_t period = PCC_TICKS_PER_INTERVAL;
    uint64_t sequence = 0;
    uint64_t acknowledged = 0;
    uint64_t elapsed = 0;
    uint64_t elapsedAtFreeze = 0;
    uint64_t deadline = UINT64_MAX;
    bool demanded = false;
    bool frozen = false;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_DUMP_CONTROL_HH
