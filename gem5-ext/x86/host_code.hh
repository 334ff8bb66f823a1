// Runs single instructions on the host's own processor.
//
// That gives exact results, flags and exceptions with no arithmetic written
// here. The host must be x86-64, as it must be to build the guest's programs.

#ifndef __PCCSIM_GEM5_EXT_X86_HOST_CODE_HH__
#define __PCCSIM_GEM5_EXT_X86_HOST_CODE_HH__

#include <cstdint>
#include <vector>

#ifndef __x86_64__
#error "pccsim's gem5 module corrects instructions on an x86-64 host only"
#endif

namespace gem5::pcc_x86
{

using Bytes = std::vector<uint8_t>;

/**
 * Returns a function that consists of `code` and a return. The caller makes
 * the bytes from a table, so that a guest cannot choose what the host runs.
 */
const void *hostCode(Bytes code);

/**
 * Assembly that calls the operand `code` with the arithmetic flags in the
 * operand `flags`, and leaves the new ones there. It steps over the red zone,
 * so neither operand may be in memory.
 */
#define PCC_CALL_HOST_CODE                                                    \
    "lea -128(%%rsp), %%rsp; push %[flags]; popf; call *%[code];"             \
    "pushf; pop %[flags]; lea 128(%%rsp), %%rsp;"

} // namespace gem5::pcc_x86

#endif // __PCCSIM_GEM5_EXT_X86_HOST_CODE_HH__
