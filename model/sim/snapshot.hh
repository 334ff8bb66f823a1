// The file format of a snapshot, which QEMU writes and gem5 continues from:
// the guest's memory, the model's state, and what its caches and TLBs hold.
//
// A snapshot says where each page of memory is in its folder's PagePool, and
// leaves out pages of zeros. Only the build of pccsim that wrote a snapshot
// can read it.

#ifndef PCCSIM_MODEL_SIM_SNAPSHOT_HH
#define PCCSIM_MODEL_SIM_SNAPSHOT_HH

#include <filesystem>
#include <functional>

#include "model/mmu/core.hh"
#include "model/sim/branch_history.hh"
#include "model/sim/page_pool.hh"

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
    /** By core. It is empty if runs on other hardware may share the file. */
    std::vector<WarmState> cores{};
    /** The same. */
    std::vector<BranchHistory> branches{};
    /** The same: the lines of code that it ran last, the oldest first. */
    std::vector<std::vector<PhysAddr>> codeLines{};
};

class SnapshotWriter
{
  public:
    explicit SnapshotWriter(const std::filesystem::path &folder);

    /** A page keeps these bytes in every snapshot until it is set again. */
    void setPage(PhysAddr address, const uint8_t *bytes);

    /** @throws std::runtime_error if the disk refuses it. */
    void finish(const std::string &name, Snapshot snapshot);

  private:
    static constexpr PagePool::Place allZeros = PagePool::nowhere;

    struct Page
    {
        PagePool::Place place = allZeros;
        PagePool::Place like = PagePool::nowhere;
        uint64_t hash = 0;
    };

    /** Successive snapshots share much of these words, so the pool has them.
     */
    void putPooled(State &state, const State &pooled);
    void putMemory(State &state) const;

    std::filesystem::path folder;
    PagePool pool;
    /** By physical page number. */
    std::vector<Page> pages;
};

/**
 * Gives the host's address for one of the guest's, and how many bytes follow
 * it there. The memory must be mapped privately, and hold only zeros.
 */
using MemoryFinder = std::function<std::pair<uint8_t *, uint64_t>(PhysAddr)>;

/**
 * Most of the pages are mapped from the pool, so that only those that are used
 * are ever read.
 * @throws std::invalid_argument, naming the cause, if the file is damaged.
 */
Snapshot readSnapshot(const std::filesystem::path &file,
                      const MemoryFinder &find);

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_SNAPSHOT_HH
