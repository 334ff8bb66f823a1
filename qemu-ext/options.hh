// The plugin's options. scripts/pccsim/engines/qemu.py writes them to a JSON
// file, and gives the plugin the one argument options=FILE.

#ifndef PCCSIM_QEMU_EXT_OPTIONS_HH
#define PCCSIM_QEMU_EXT_OPTIONS_HH

#include "model/base/json_table.hh"

namespace pccsim
{

struct Options
{
    JsonTable json;
    /** Each part of the model reads its own settings from this table. */
    JsonTable hardware = json["hardware"];
    /** Whether the kernel's fetches and accesses go through the TLBs. */
    bool modelKernel = json.get<bool>("model_kernel");
    /** Only serve the guest's calls, as a baseline for speed benchmarks. */
    bool bare = json.get<bool>("bare");
    /** Count user instructions exactly, even while the model is off. */
    bool exactInstructions = json.get<bool>("exact_instructions");
    /** Only count instructions, and write basic-block vectors. */
    bool survey = json.get<bool>("survey");
    /** Take the snapshots that the file snapshots/points asks for. */
    bool snapshots = json.get<bool>("snapshots");
    /** How many lines gem5's caches hold, for snapshots to fill them with. */
    uint64_t warmLines = json.get<uint64_t>("warm_lines");
    bool profileWalks = json["profile"].get<bool>("walks");
    bool profileReuse = json["profile"].get<bool>("reuse");
    /** A connected socket whose other end is QEMU's qtest server. */
    int qtestFd = json.get<int>("qtest_fd");
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_OPTIONS_HH
