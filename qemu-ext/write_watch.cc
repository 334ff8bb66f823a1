#include "qemu-ext/write_watch.hh"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <stdexcept>

namespace pccsim
{

namespace
{

// Each part may become a mapping of its own, and Linux allows 65,530.
constexpr uint64_t mostParts = 32768;

uint8_t *watched;
uint64_t watchedSize;
// A smaller part would split the host's huge pages.
uint64_t partSize = 2 << 20;
std::array<std::atomic<bool>, mostParts> isProtected;

uint64_t
sizeOf(uint64_t part)
{
    return std::min(partSize, watchedSize - part * partSize);
}

bool
protect(uint64_t part, bool on)
{
    isProtected[part] = on;
    return !mprotect(watched + part * partSize, sizeOf(part),
                     on ? PROT_READ : PROT_READ | PROT_WRITE);
}

void
onFault(int, siginfo_t *fault, void *)
{
    const uint64_t offset = reinterpret_cast<uintptr_t>(fault->si_addr) -
                            reinterpret_cast<uintptr_t>(watched);
    // Any other fault happens again, and then ends the process as usual.
    if (offset >= watchedSize || !protect(offset / partSize, false))
        static_cast<void>(std::signal(SIGSEGV, SIG_DFL));
}

} // namespace

void
forEachWrittenPart(uint8_t *start, uint64_t size,
                   const std::function<void(const uint8_t *, uint64_t)> &visit)
{
    if (!watched) {
        watched = start;
        watchedSize = size;
        while (partSize * mostParts < size)
            partSize *= 2;
        struct sigaction action = {};
        action.sa_sigaction = onFault;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGSEGV, &action, nullptr);
    }
    for (uint64_t part = 0; part * partSize < size; part++) {
        if (isProtected[part])
            continue;
        visit(start + part * partSize, sizeOf(part));
        if (!protect(part, true))
            throw std::runtime_error("cannot write-protect the guest");
    }
}

} // namespace pccsim
