// Finds the parts of a range of host memory that have been written, so that a
// snapshot need not read the rest. Each part is write-protected until its
// first write, which a handler of SIGSEGV notes. QEMU has no handler of its
// own. A system call would fail on such a part, so none may write there.

#ifndef PCCSIM_QEMU_EXT_WRITE_WATCH_HH
#define PCCSIM_QEMU_EXT_WRITE_WATCH_HH

#include <cstdint>
#include <functional>

namespace pccsim
{

/**
 * Visits each part that was written since the last call, or every part on the
 * first. A process can watch only one range, and no thread may write to it
 * during the call.
 */
void forEachWrittenPart(
    uint8_t *start, uint64_t size,
    const std::function<void(const uint8_t *, uint64_t)> &visit);

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_WRITE_WATCH_HH
