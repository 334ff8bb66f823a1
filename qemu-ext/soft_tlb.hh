// Finds QEMU's own TLB, so that the host can prefetch its entries. With a
// large workload, waiting for them would take over a third of a run.
//
// The plugin interface does not show that table. A vCPU's state holds it as a
// mask and a pointer, at a place that differs between versions, so this looks
// for the largest such pair. The pointer is never followed, and so a wrong
// guess can cost only time.

#ifndef PCCSIM_QEMU_EXT_SOFT_TLB_HH
#define PCCSIM_QEMU_EXT_SOFT_TLB_HH

#include "model/base/address.hh"

namespace pccsim
{

class SoftTlb
{
  public:
    /** Call it whenever the table may have grown. */
    void
    findIn(const void *cpu_state)
    {
        const auto *words = static_cast<const uint64_t *>(cpu_state);
        uint64_t largest = fewestEntries - 1;
        for (size_t i = 0; words && i < searchedWords; i++) {
            const uint64_t entries = words[i] / entryBytes + 1;
            if (words[i] % entryBytes == 0 && !(entries & (entries - 1)) &&
                entries > largest && entries <= mostEntries && words[i + 1]) {
                largest = entries;
                pair = &words[i];
            }
        }
    }

    void
    prefetch(VirtAddr address) const
    {
        const uint64_t at = pageNumber(address, PageSize::Base) * entryBytes;
        if (pair)
            __builtin_prefetch(
                reinterpret_cast<void *>(pair[1] + (at & pair[0])));
    }

  private:
    static constexpr uint64_t entryBytes = 32;
    /** A smaller table stays in the host's caches. */
    static constexpr uint64_t fewestEntries = 1 << 12;
    static constexpr uint64_t mostEntries = 1 << 22;
    /** The pairs lie within this, and an x86 vCPU's state is twice as long. */
    static constexpr size_t searchedWords = 1536;

    const uint64_t *pair = nullptr;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_SOFT_TLB_HH
