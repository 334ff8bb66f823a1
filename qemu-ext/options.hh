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
    /** The job all but ends with the first part of its region of interest. */
    bool oneRegion = json.get<bool>("one_region");
    bool profileWalks = json["profile"].get<bool>("walks");
    bool profileSources = json["profile"].get<bool>("sources");
    bool profileReuse = json["profile"].get<bool>("reuse");
    /** The folder of a checkpoint to go on from, or else empty. */
    std::string restore = json.get<std::string>("restore");
    /** "booted", "aged" or "loaded" ends the run there, with a checkpoint. */
    std::string checkpointAt = json.get<std::string>("checkpoint_at");
    /** So does each multiple of these user instructions, unless it is 0. */
    uint64_t checkpointEvery = json.get<uint64_t>("checkpoint_every");
    /** The folder that gets such a checkpoint. */
    std::string saveIn = json.get<std::string>("save_in");
    /** Connected sockets, to QEMU's qtest server and to its monitor. */
    int qtestFd = json.get<int>("qtest_fd");
    int monitorFd = json.get<int>("monitor_fd");
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_OPTIONS_HH
