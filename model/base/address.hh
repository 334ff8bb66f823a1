// The types that every part of the model shares: addresses, page sizes,
// accesses, translations, and the bits of an x86-64 page-table entry.

#ifndef PCCSIM_MODEL_BASE_ADDRESS_HH
#define PCCSIM_MODEL_BASE_ADDRESS_HH

#include <array>
#include <cstdint>

namespace pccsim
{

// These are distinct types, so that one cannot be passed for the other.
enum class VirtAddr : uint64_t {};
enum class PhysAddr : uint64_t {};

constexpr uint64_t
raw(VirtAddr address)
{
    return static_cast<uint64_t>(address);
}

constexpr uint64_t
raw(PhysAddr address)
{
    return static_cast<uint64_t>(address);
}

constexpr PhysAddr
operator+(PhysAddr address, uint64_t offset)
{
    return PhysAddr{raw(address) + offset};
}

constexpr bool
isUser(VirtAddr address)
{
    return raw(address) >> 47 == 0;
}

constexpr bool
isCanonical(VirtAddr address)
{
    return isUser(address) || raw(address) >> 47 == 0x1ffff;
}

/** Levels count from the leaves: 0 holds PTEs, and 3 is the root. */
constexpr int rootLevel = 3;

/** How many low bits of an address one entry at this level covers. */
constexpr int
levelShift(int level)
{
    return 12 + 9 * level;
}

/** 4KB, 2MB and 1GB. Each value is the level at which the page is a leaf. */
enum class PageSize : uint8_t { Base, Huge, Giant };

constexpr std::array<PageSize, 3> pageSizes = {PageSize::Base, PageSize::Huge,
                                               PageSize::Giant};

constexpr int
levelOf(PageSize size)
{
    return static_cast<int>(size);
}

constexpr uint64_t
bytesOf(PageSize size)
{
    return uint64_t{1} << levelShift(levelOf(size));
}

constexpr uint64_t
pageNumber(VirtAddr address, PageSize size)
{
    return raw(address) >> levelShift(levelOf(size));
}

/** An instruction that reads and then writes is a Store from the start. */
enum class Kind : uint8_t { Fetch, Load, Store };

constexpr std::array<Kind, 3> kinds = {Kind::Fetch, Kind::Load, Kind::Store};

/** A member's bit in a set of page sizes or of kinds. */
template <class Enum>
constexpr unsigned
bit(Enum member)
{
    return 1U << static_cast<unsigned>(member);
}

struct Access
{
    VirtAddr address{};
    Kind kind = Kind::Load;
    bool user = true;
    uint64_t pc = 0;
};

/** The control-register state that translation depends on. */
struct Paging
{
    PhysAddr root{};
    bool writeProtect = true; // CR0.WP
    bool noExecute = true;    // EFER.NXE
    bool globalPages = true;  // CR4.PGE
    uint16_t pcid = 0;
};

/** The accesses that every level of the page table allows to a page. */
struct Rights
{
    bool write = true;
    bool user = true;
    bool execute = true;

    bool
    permit(const Access &access, const Paging &paging) const
    {
        if (access.user && !user)
            return false;
        if (access.kind == Kind::Store)
            return write || (!access.user && !paging.writeProtect);
        return access.kind != Kind::Fetch || execute;
    }
};

/** The most 4KB pages in one TLB entry: their PTEs fill one cache line. */
constexpr unsigned maxGroup = 8;

/** What a TLB entry holds. */
struct Mapping
{
    PhysAddr frame{};
    PageSize size = PageSize::Base;
    Rights rights{};
    bool dirty = false;
    bool global = false;
    bool uncacheable = false;
    /**
     * The entry covers 2^reach times its page: more if it holds coalesced 4KB
     * pages, and less if the host backs the page with smaller ones.
     */
    int8_t reach = 0;

    /** How many low bits of an address the entry covers. */
    int
    shift() const
    {
        return levelShift(levelOf(size)) + reach;
    }

    PhysAddr
    translate(VirtAddr address) const
    {
        return frame + (raw(address) & ((uint64_t{1} << shift()) - 1));
    }

    /** The same translation of `address`, in an entry of another reach. */
    Mapping
    withReach(VirtAddr address, int wanted) const
    {
        Mapping other = *this;
        other.reach = static_cast<int8_t>(wanted);
        other.frame = PhysAddr{raw(translate(address)) >>
                               other.shift() << other.shift()};
        return other;
    }

    /** Whether INVLPG of `other` must drop this entry for `address`. */
    bool
    sharesPage(VirtAddr address, VirtAddr other) const
    {
        return !((raw(address) ^ raw(other)) >>
                 (reach < 0 ? shift() - reach : shift()));
    }
};

/** The fields of an x86-64 page-table entry. */
namespace pte
{
constexpr uint64_t present = 1 << 0;
constexpr uint64_t write = 1 << 1;
constexpr uint64_t user = 1 << 2;
constexpr uint64_t cacheDisable = 1 << 4;
constexpr uint64_t accessed = 1 << 5;
constexpr uint64_t dirty = 1 << 6;
constexpr uint64_t leaf = 1 << 7;
constexpr uint64_t global = 1 << 8;
constexpr uint64_t frame = 0x0000fffffffff000;
constexpr uint64_t reserved = 0x000f000000000000;
constexpr uint64_t noExecute = uint64_t{1} << 63;
} // namespace pte

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_ADDRESS_HH
