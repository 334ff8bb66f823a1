// Reads and writes the guest's memory, and sends it interrupts. QEMU's plugin
// interface can do neither, so this uses host pointers and QEMU's qtest
// socket.

#ifndef PCCSIM_QEMU_EXT_GUEST_HH
#define PCCSIM_QEMU_EXT_GUEST_HH

#include <functional>
#include <string>
#include <vector>

#include "model/base/address.hh"

namespace pccsim
{

class Guest
{
  public:
    Guest(uint64_t bytes, int qtest_fd) : bytes(bytes), qtestFd(qtest_fd) {}

    /** The host's pointer to a range, or null if any of it is not memory. */
    uint8_t *
    at(PhysAddr address, size_t length) const
    {
        uint64_t offset = raw(address);
        if (offset >= holeEnd)
            offset -= holeEnd - holeStart;
        else if (offset + length > holeStart)
            return nullptr;
        return offset <= size && length <= size - offset ? base + offset
                                                         : nullptr;
    }

    /** Visits every page that may have changed since the last call. */
    void forEachChangedPage(
        const std::function<void(PhysAddr, const uint8_t *)> &visit) const;

    /** @param memory Where QEMU keeps the guest's first byte. */
    void attach(uint8_t *memory);

    /** Notes that QEMU has translated code from this host address. */
    void noteCode(void *host);

    /** The inverse of at(). */
    PhysAddr
    addressOf(const void *host) const
    {
        const uint64_t offset = static_cast<const uint8_t *>(host) - base;
        return PhysAddr{offset +
                        (offset < holeStart ? 0 : holeEnd - holeStart)};
    }

    /** Also makes QEMU drop any code that it translated from the range. */
    bool write(PhysAddr address, const void *data, size_t length);

    /** Returns once the vCPU's local APIC has the interrupt. */
    void interrupt(unsigned core, uint8_t vector) const;

  private:
    // The fourth gigabyte of physical addresses belongs to devices.
    static constexpr uint64_t holeStart = uint64_t{3} << 30;
    static constexpr uint64_t holeEnd = uint64_t{4} << 30;

    void qtest(const std::string &command) const;

    uint64_t bytes;
    int qtestFd;
    uint8_t *base = nullptr;
    uint64_t size = 0;
    std::vector<bool> codePages;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_GUEST_HH
