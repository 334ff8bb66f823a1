// A four-level page walk, and the walk caches (LRU) that let it skip levels.
//
// A Walk never touches memory. It says what it needs next and is told the
// answer, so QEMU can drive it with plain reads and gem5 with packets.

#ifndef PCCSIM_MODEL_MMU_WALK_HH
#define PCCSIM_MODEL_MMU_WALK_HH

#include <array>
#include <optional>

#include "model/base/address.hh"
#include "model/base/json_table.hh"
#include "model/base/set_array.hh"

namespace pccsim
{

struct WalkCacheConfig
{
    /** For PDEs, PDPTEs and PML4Es. A level with no entries has no cache. */
    std::array<Geometry, rootLevel> levels;

    static WalkCacheConfig read(const JsonTable &caches);
};

class WalkCache
{
  public:
    /** The table that an entry points to, and the rights down to it. */
    struct Pointer
    {
        PhysAddr table{};
        Rights rights;
    };

    explicit WalkCache(const WalkCacheConfig &config);

    /** Looks for the entry at a level from 1 to rootLevel. */
    const Pointer *lookup(VirtAddr address, int level);
    void fill(VirtAddr address, int level, const Pointer &pointer);
    void invalidate(VirtAddr address);
    void flush();

  private:
    std::array<std::optional<SetArray<Pointer>>, rootLevel> arrays;
    uint64_t clock = 0;
};

enum class Fault : uint8_t { None, NotPresent, Protection, Reserved };

class Walk
{
  public:
    enum class Need : uint8_t {
        Read,    // the entry at entryAddress()
        Update,  // atomically: if it equals expected(), OR in bitsToSet()
        Nothing, // see fault() and mapping()
    };

    /** With no cache, the walk starts at the root and remembers nothing. */
    Walk(const Access &access, const Paging &paging, WalkCache *cache);

    /** Gives the entry as it was read, or as it was before the update. */
    void provide(uint64_t value);

    /** Ends the walk with a fault, if entryAddress() is not in memory. */
    void
    abort()
    {
        end(Fault::Reserved);
    }

    Need
    need() const
    {
        return _need;
    }

    int
    level() const
    {
        return _level;
    }

    PhysAddr
    entryAddress() const
    {
        return table + 8 * (raw(access.address) >> levelShift(_level) & 511);
    }

    uint64_t
    expected() const
    {
        return entry;
    }

    uint64_t
    bitsToSet() const
    {
        return missingBits;
    }

    Fault
    fault() const
    {
        return _fault;
    }

    const Mapping &
    mapping() const
    {
        return _mapping;
    }

    /** Whether the region's entry had its accessed bit set before the walk. */
    bool
    wasWarm(PageSize region) const
    {
        return !(coldLevels & bit(region));
    }

    Access access;
    Paging paging;
    unsigned reads = 0;
    unsigned updates = 0;

  private:
    void examine();
    void descend();

    void
    end(Fault fault)
    {
        _fault = fault;
        _need = Need::Nothing;
    }

    bool
    atLeaf() const
    {
        return _level == 0 || (entry & pte::leaf);
    }

    WalkCache *cache;
    PhysAddr table;
    Rights above;
    uint64_t entry = 0;
    uint64_t missingBits = 0;
    unsigned coldLevels = 0;
    int _level = rootLevel;
    Need _need = Need::Read;
    Fault _fault = Fault::None;
    Mapping _mapping;
};

/**
 * Runs a walk to its end. Memory has `std::optional<uint64_t> read(const Walk
 * &)` and `uint64_t update(const Walk &)`, which do what Walk::Need says.
 */
template <class Memory>
void
complete(Walk &walk, Memory &memory)
{
    while (walk.need() != Walk::Need::Nothing) {
        if (walk.need() == Walk::Need::Update)
            walk.provide(memory.update(walk));
        else if (const std::optional<uint64_t> value = memory.read(walk))
            walk.provide(*value);
        else
            walk.abort();
    }
}

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_WALK_HH
