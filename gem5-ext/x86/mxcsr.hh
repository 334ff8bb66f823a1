// How SSE instructions record their exceptions in MXCSR.
//
// A renamed register for the flags would make each instruction wait for the
// one before. So an instruction writes only the flags that it raises, with a
// mark, and PccISA adds them to the register as the instruction retires.

#ifndef __PCCSIM_GEM5_EXT_X86_MXCSR_HH__
#define __PCCSIM_GEM5_EXT_X86_MXCSR_HH__

#include "base/types.hh"

namespace gem5::pcc_x86::mxcsr
{

inline constexpr RegVal flags = 0x3f;
inline constexpr RegVal underflow = 0x10;
inline constexpr int maskShift = 7;
inline constexpr RegVal flushToZero = 0x8000;
inline constexpr RegVal validBits = 0xffff;
inline constexpr RegVal addFlags = 1ULL << 32;

inline RegVal
afterWrite(RegVal old, RegVal written)
{
    return written & addFlags ? old | (written & flags) : written;
}

} // namespace gem5::pcc_x86::mxcsr

#endif // __PCCSIM_GEM5_EXT_X86_MXCSR_HH__
