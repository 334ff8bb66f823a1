// Keeps the host's copies of instructions in executable memory.

#include "gem5-ext/x86/host_code.hh"

#include <sys/mman.h>

#include <algorithm>
#include <map>

#include "base/logging.hh"

namespace gem5::pcc_x86
{

const void *
hostCode(Bytes code)
{
    constexpr size_t chunkBytes = 1 << 16;
    constexpr uint8_t ret = 0xc3;
    static std::map<Bytes, const void *> made;
    static uint8_t *next = nullptr;
    static size_t left = 0;

    code.push_back(ret);
    const void *&function = made[code];
    if (function)
        return function;
    if (left < code.size()) {
        void *chunk =
            ::mmap(nullptr, chunkBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        fatal_if(chunk == MAP_FAILED,
                 "The host refuses the executable memory that pccsim needs "
                 "to correct gem5's instructions");
        next = static_cast<uint8_t *>(chunk);
        left = chunkBytes;
    }
    function = next;
    next = std::copy(code.begin(), code.end(), next);
    left -= code.size();
    return function;
}

} // namespace gem5::pcc_x86
