// The file format of a snapshot, which QEMU writes and gem5 continues from:
// the guest's memory, the model's state, and the recently used cache lines.
//
// A folder's snapshots share one file of distinct pages, and none holds a page
// of zeros. Only the build of pccsim that wrote a snapshot can read it.

#ifndef PCCSIM_MODEL_SIM_SNAPSHOT_HH
#define PCCSIM_MODEL_SIM_SNAPSHOT_HH

#include <filesystem>
#include <fstream>
#include <functional>
#include <string_view>
#include <unordered_map>

#include "model/base/address.hh"
#include "model/base/state.hh"

namespace pccsim
{

/** A recently used cache line. */
struct WarmLine
{
    PhysAddr address{};
    uint8_t core = 0;
    bool dirty = false;
};

struct Snapshot
{
    uint64_t tsc = 0;
    State model;
    /** Least recently used first. */
    std::vector<WarmLine> lines;
};

/** A function that takes a page's address and its 4096 bytes. */
using PageVisitor = std::function<void(PhysAddr, const uint8_t *)>;

class SnapshotWriter
{
  public:
    explicit SnapshotWriter(const std::filesystem::path &folder);

    /** Adds a page to the snapshot that the next finish() writes. */
    void addPage(PhysAddr address, const uint8_t *bytes);

    /** @throws std::runtime_error if the disk refuses it. */
    void finish(const std::string &name, const Snapshot &snapshot);

  private:
    /** Pages count as equal if two independent hashes of them are equal. */
    using Content = std::pair<uint64_t, uint64_t>;

    struct First
    {
        size_t
        operator()(const Content &content) const
        {
            return content.first;
        }
    };

    std::filesystem::path folder;
    std::ofstream pool;
    std::unordered_map<Content, uint64_t, First> places;
    State pages;
    uint64_t checksum = 0;
};

/** @throws std::invalid_argument, naming the cause, if the file is damaged. */
Snapshot readSnapshot(const std::filesystem::path &file,
                      const PageVisitor &visit);

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_SNAPSHOT_HH
