// Runs REP MOVS and REP STOS a page at a time, and shows them to the model a
// cache line at a time.
//
// QEMU moves one element each time that it runs such an instruction. We let it
// move the first element in each page, which raises any fault and gives us the
// physical addresses, and then move the rest of the page ourselves.

#ifndef PCCSIM_QEMU_EXT_FAST_STRINGS_HH
#define PCCSIM_QEMU_EXT_FAST_STRINGS_HH

#include <optional>

#include "model/base/strings.hh"
#include "qemu-ext/internals.hh"
#include "qemu-ext/machine.hh"

namespace pccsim
{

/** One such instruction, as it was translated. */
struct StringSite
{
    uint64_t pc;
    bool copies;
    bool counted;
    bool modelled;
    /** As in Machine::withAlias(). */
    uint16_t alias;
};

/** Follows one vCPU's strings, either in user mode or in the kernel. */
class FastStrings
{
  public:
    FastStrings(Machine &machine, unsigned vcpu, MemoryWriter *write)
        : machine(machine), vcpu(vcpu), write(write)
    {}

    /**
     * QEMU is about to run the instruction with these registers.
     * @return The registers to run it with instead, if any have changed.
     */
    std::optional<FastString> start(const StringSite &site, FastString now,
                                    uint64_t rax);

    /** QEMU has loaded or stored an element. A device has no `memory`. */
    void accessed(const StringSite &site, Kind kind, unsigned bytes,
                  std::optional<PhysAddr> memory);

    /** Call it when the vCPU's translations may have changed. */
    void
    forgetPages()
    {
        to = std::nullopt;
    }

    void
    archive(Archive &archive)
    {
        archive(pc, last, stored, to, from, shown);
    }

  private:
    /** Moves elements until either string leaves its page. */
    uint64_t moveInPage(const FastString &now, uint64_t rax) const;
    void model(const StringSite &site, Kind kind, const FastString &at);

    Machine &machine;
    const unsigned vcpu;
    MemoryWriter *const write;

    /** The instruction and its registers, as QEMU last started it. */
    uint64_t pc = 0;
    FastString last{};
    bool stored = false;
    std::optional<PhysAddr> to, from;
    /** Where the model has got to, which may be some elements ahead. */
    FastString shown{};
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_FAST_STRINGS_HH
