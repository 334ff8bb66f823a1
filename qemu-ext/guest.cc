#include "qemu-ext/guest.hh"

#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "qemu-ext/write_watch.hh"

namespace pccsim
{

namespace
{

constexpr uint64_t pageBytes = bytesOf(PageSize::Base);

} // namespace

void
Guest::forEachChangedPage(
    const std::function<void(PhysAddr, const uint8_t *)> &visit) const
{
    forEachWrittenPart(base, size, [&](const uint8_t *part, uint64_t length) {
        for (const uint8_t *at = part; at < part + length; at += pageBytes)
            visit(addressOf(at), at);
    });
}

void
Guest::attach(uint8_t *memory)
{
    base = memory;
    size = bytes;
    codePages.resize(size / pageBytes);
}

void
Guest::noteCode(void *host)
{
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(base);
    if (offset < size)
        codePages[offset / pageBytes] = true;
}

bool
Guest::write(PhysAddr address, const void *data, size_t length)
{
    uint8_t *host = at(address, length);
    if (!host)
        return false;
    // QEMU notices only the writes that go through it.
    bool had_code = false;
    const uint64_t offset = host - base;
    for (uint64_t page = offset / pageBytes;
         page * pageBytes < offset + length; page++) {
        had_code |= codePages[page];
        if (page * pageBytes >= offset &&
            (page + 1) * pageBytes <= offset + length)
            codePages[page] = false;
    }
    if (had_code) {
        qtest("memset " + std::to_string(raw(address)) + " " +
              std::to_string(length) + " 0");
    }
    std::memcpy(host, data, length);
    return true;
}

void
Guest::interrupt(unsigned core, uint8_t vector) const
{
    const uint64_t message_address = 0xfee00000 | core << 12;
    qtest("writel " + std::to_string(message_address) + " " +
          std::to_string(vector));
}

void
Guest::qtest(const std::string &command) const
{
    const std::string line = command + "\n";
    std::string reply;
    if (::write(qtestFd, line.data(), line.size()) ==
        static_cast<ssize_t>(line.size())) {
        for (char c = 0; c != '\n';) {
            const ssize_t got = ::read(qtestFd, &c, 1);
            if (got == 1)
                reply += c;
            else if (got == 0 || errno != EINTR)
                break;
        }
    }
    if (reply != "OK\n")
        throw std::runtime_error("QEMU refused '" + command + "': " + reply);
}

} // namespace pccsim
