// The two levels of TLB, each made of any number of set-associative arrays.
// The replacement policy, LRU, is chooseVictim() in tlb.cc.
//
// Not modelled: PCIDs, pseudo-LRU, TLB prefetching, page coalescing, and the
// splintering of a page into entries of a smaller size. The levels are neither
// inclusive nor exclusive: a walk fills both, and an eviction from one does
// not touch the other.

#ifndef PCCSIM_MODEL_MMU_TLB_HH
#define PCCSIM_MODEL_MMU_TLB_HH

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/base/address.hh"
#include "model/base/json_table.hh"
#include "model/base/set_array.hh"

namespace pccsim
{

struct TlbConfig
{
    std::string name;
    unsigned level = 1;
    Geometry geometry;
    unsigned sizes = 0;  // bit(PageSize) for each size that it holds
    unsigned serves = 0; // bit(Kind) for each kind that looks in it

    static TlbConfig read(const std::string &name, const JsonTable &tlb);
};

class TlbHierarchy
{
  public:
    /** @throws std::invalid_argument if the arrays cannot work. */
    explicit TlbHierarchy(const std::vector<TlbConfig> &configs);
    TlbHierarchy(const TlbHierarchy &) = delete;
    TlbHierarchy &operator=(const TlbHierarchy &) = delete;

    /** The entry is valid only until the next fill or invalidation. */
    const Mapping *
    lookupL1(VirtAddr address, Kind kind)
    {
        Recent &last = recent[static_cast<size_t>(kind)];
        const uint64_t page = pageNumber(address, PageSize::Base);
        if (last.page != page || last.slot->tag != last.tag) {
            Slot *slot = find(0, address, kind);
            if (!slot)
                return nullptr;
            last = {page, slot->tag, slot};
        }
        last.slot->used = ++clock;
        return &last.slot->value;
    }

    /** A hit also fills the first level. */
    const Mapping *lookupL2(VirtAddr address, Kind kind);

    struct Page
    {
        VirtAddr address;
        PageSize size;
    };

    /**
     * Enters the result of a walk that missed in both levels.
     * @return The page, if any, that the second level evicted for it.
     */
    std::optional<Page> fill(VirtAddr address, Kind kind,
                             const Mapping &mapping);

    /** Drops every entry, of any size, that covers the address. */
    void invalidate(VirtAddr address);

    void flush(bool globals);

  private:
    using Array = SetArray<Mapping>;
    using Slot = Array::Slot;

    struct Probe
    {
        Array *array;
        PageSize size;
    };

    /** The last hit of one kind, which saves a search if the page repeats. */
    struct Recent
    {
        uint64_t page = Array::empty;
        uint64_t tag = 0;
        Slot *slot = nullptr;
    };

    static uint64_t
    tagOf(VirtAddr address, PageSize size)
    {
        return pageNumber(address, size) << 2 | levelOf(size);
    }

    Slot *
    find(size_t level, VirtAddr address, Kind kind)
    {
        const unsigned sizes = sizesFilled[isUser(address)];
        for (const Probe &p : probes[level][static_cast<size_t>(kind)]) {
            if (!(sizes & bit(p.size)))
                continue;
            if (Slot *slot = p.array->find(pageNumber(address, p.size),
                                           tagOf(address, p.size)))
                return slot;
        }
        return nullptr;
    }

    /** Returns null if no array of this level can hold such a page. */
    Slot *chooseVictim(size_t level, VirtAddr address, Kind kind,
                       PageSize size);

    /** Returns the tag of the entry that it replaced. */
    uint64_t insert(size_t level, VirtAddr address, Kind kind,
                    const Mapping &mapping);

    std::vector<Array> arrays;
    /** The arrays to search, by level and kind, smallest page size first. */
    std::array<std::array<std::vector<Probe>, kinds.size()>, 2> probes;
    std::array<Recent, kinds.size()> recent;
    /** For kernel and user addresses. Other sizes need not be searched. */
    std::array<unsigned, 2> sizesFilled{};
    uint64_t clock = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_TLB_HH
