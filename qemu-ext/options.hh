// The plugin's arguments. scripts/pccsim/engines/qemu.py writes them.

#ifndef PCCSIM_QEMU_EXT_OPTIONS_HH
#define PCCSIM_QEMU_EXT_OPTIONS_HH

#include <string>
#include <vector>

#include "model/dump_control.hh"
#include "model/pcc.hh"
#include "model/tlb.hh"
#include "model/walk.hh"

namespace pccsim
{

struct Options
{
    /** @throws std::invalid_argument for anything but known NAME=VALUE. */
    explicit Options(const std::vector<std::string> &arguments);

    unsigned cores = 1;
    std::vector<TlbConfig> tlbs;
    WalkCacheConfig walkCaches{};
    PccConfig pcc;
    bool sharedPcc = false;
    DumpConfig dump;
    /** The interval counts nanoseconds: instructions, under -icount. */
    bool timeClock = false;
    /** Whether the kernel's fetches and accesses go through the TLBs. */
    bool modelKernel = true;
    /** Only serve the guest's calls, as a baseline for benchmarks. */
    bool bare = false;
    /** Use the tracker in boot/tracker.so, with boot/tracker's settings. */
    bool ownTracker = false;
    /** Count user instructions exactly even outside the region. */
    bool alarms = false;
    /** Only count instructions, and write basic-block vectors. */
    bool survey = false;
    /** Take the snapshots that snapshots/points asks for. */
    bool snapshots = false;
    /** How many of the cache lines used last a snapshot lists. */
    size_t warmLines = 0;
    bool profileWalks = false;
    bool profileReuse = false;
    /** A connected socket whose other end is QEMU's -qtest. */
    int qtestFd = -1;
    uint64_t memoryBytes = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_OPTIONS_HH
