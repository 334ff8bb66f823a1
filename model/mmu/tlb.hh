// The two levels of TLB, each made of any number of set-associative arrays.
//
// The levels are neither inclusive nor exclusive: a walk fills both, and an
// eviction from one does not touch the other.
//
// An entry for a user address is tagged with its PCID. One for a kernel
// address serves every PCID, since Linux makes those pages global.

#ifndef PCCSIM_MODEL_MMU_TLB_HH
#define PCCSIM_MODEL_MMU_TLB_HH

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/base/address.hh"
#include "model/base/archive.hh"
#include "model/base/json_table.hh"
#include "model/base/replacement.hh"

namespace pccsim
{

struct TlbConfig
{
    std::string name;
    unsigned level = 1;
    Geometry geometry;
    unsigned sizes = 0;  // bit(PageSize) for each size that it holds
    unsigned serves = 0; // bit(Kind) for each kind that looks in it
    std::string replacement = "lru";
    unsigned coalesce = 1; // how many 4KB pages an entry can hold

    static TlbConfig read(const std::string &name, const JsonTable &tlb);
};

/**
 * Says whether the page tables of a PCID still hold an entry that starts at an
 * address. It may give the entry the wider rights that they now allow.
 */
using Review = std::function<bool(VirtAddr, uint16_t, Mapping &)>;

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
        if (const Mapping *hit = lookupRecent(address, kind))
            return hit;
        Slot *slot = find(0, address, kind);
        if (!slot)
            return nullptr;
        const uint64_t page = pageNumber(address, PageSize::Base);
        recentOf(page, kind) = {page, slot->tag, slot};
        return use(*slot);
    }

    /** The part of lookupL1() that needs no search. Null is not yet a miss. */
    const Mapping *
    lookupRecent(VirtAddr address, Kind kind)
    {
        const uint64_t page = pageNumber(address, PageSize::Base);
        const Recent &last = recentOf(page, kind);
        const bool hit = last.page == page && last.slot->tag == last.tag;
        return hit ? use(*last.slot) : nullptr;
    }

    /** A hit also fills the first level. */
    const Mapping *lookupL2(VirtAddr address, Kind kind);

    struct Page
    {
        VirtAddr address;
        PageSize size;
        uint16_t pcid;
    };

    /**
     * Enters the result of a walk that missed in both levels.
     * @return The page, if any, that the second level evicted for it.
     */
    std::optional<Page> fill(VirtAddr address, Kind kind,
                             const Mapping &mapping);

    /** Enters a data page in the second level, if that can hold its size. */
    void prefill(VirtAddr address, const Mapping &mapping);

    /** Whether a load would hit. Asking leaves no trace. */
    bool
    holds(VirtAddr address)
    {
        return find(0, address, Kind::Load) || find(1, address, Kind::Load);
    }

    /** Drops every entry, of any size, that covers the address. */
    void drop(VirtAddr address);
    /** Also drops the other pieces of a page that the host has split. */
    void invalidate(VirtAddr address);

    /** Without `globals`, this leaves the entries of other PCIDs too. */
    void flush(bool globals);

    /** Chooses the entries that all other calls see. */
    void setPcid(uint16_t pcid);

    /** Covers every entry, with its PCID and its age. */
    void archive(Archive &archive);
    /** Drops the entries that it refuses. */
    void keepOnly(const Review &review);

    /** The log of how many 4KB pages an entry can hold. */
    int
    groupShift() const
    {
        return _groupShift;
    }

  private:
    using Array = SetArray<Mapping>;
    using Slot = Array::Slot;

    struct Probe
    {
        Array *array;
        int shift; // as Mapping::shift()
        Replacement<Mapping> *replacement;
    };

    using Probes = std::array<std::array<std::vector<Probe>, kinds.size()>, 2>;

    /** A recent hit of one kind, which saves a search if the page repeats. */
    struct Recent
    {
        uint64_t page = emptyTag;
        uint64_t tag = 0;
        Slot *slot = nullptr;
    };

    static constexpr size_t recentPages = 128;
    static constexpr int shiftBits = 6;

    /** In a tag, this lies above the bit that holds bit 47 of the address. */
    static constexpr int pcidShift = 48 - levelShift(0) + shiftBits;

    Recent &
    recentOf(uint64_t page, Kind kind)
    {
        return recent[static_cast<size_t>(kind)][page % recentPages];
    }

    const Mapping *
    use(Slot &slot)
    {
        slot.used = ++clock;
        return &slot.value;
    }

    uint64_t
    tagOf(VirtAddr address, int shift) const
    {
        return raw(address) >> shift << shiftBits | shift |
               (isUser(address) ? pcidBits : 0);
    }

    /** Whether the current PCID can see the entry. */
    bool
    isVisible(uint64_t tag) const
    {
        return tag == tagOf(addressOf(tag), shiftOf(tag));
    }

    static int
    shiftOf(uint64_t tag)
    {
        return static_cast<int>(tag % (1 << shiftBits));
    }

    static VirtAddr
    addressOf(uint64_t tag)
    {
        const uint64_t address = tag >> shiftBits << shiftOf(tag);
        return VirtAddr{address >> 47 & 1 ? address
                                          : address % (uint64_t{1} << 47)};
    }

    const std::vector<Probe> &
    probesInUse(size_t level, VirtAddr address, Kind kind) const
    {
        return inUse[isUser(address)][level][static_cast<size_t>(kind)];
    }

    Slot *
    find(size_t level, VirtAddr address, Kind kind)
    {
        for (const Probe &p : probesInUse(level, address, kind)) {
            if (Slot *slot = p.array->find(raw(address) >> p.shift,
                                           tagOf(address, p.shift)))
                return slot;
        }
        return nullptr;
    }

    void addProbes(const std::vector<TlbConfig> &configs, Kind kind,
                   PageSize size, int reach);

    /** Makes lookups search for entries of this size too. */
    [[gnu::noinline]] void startUsing(bool user, int shift);

    /** Returns null if no array of this level can hold such an entry. */
    Slot *chooseVictim(size_t level, VirtAddr address, Kind kind, int shift);

    /** Returns the tag of the entry that it replaced. */
    uint64_t insert(size_t level, VirtAddr address, Kind kind,
                    const Mapping &mapping);

    std::vector<Array> arrays;
    /** One for each array. */
    std::vector<std::unique_ptr<Replacement<Mapping>>> replacements;
    /** The arrays to search, by level and kind, smallest page size first. */
    Probes probes;
    std::array<std::array<Recent, recentPages>, kinds.size()> recent;
    /** For kernel and user addresses. Other sizes need not be searched. */
    std::array<unsigned, 2> shiftsFilled{};
    /** For each of those, the probes of the sizes that it has had. */
    std::array<Probes, 2> inUse;
    bool holdsPieces = false;
    int _groupShift = 0;
    uint64_t clock = 0;
    uint64_t pcidBits = 0;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_TLB_HH
