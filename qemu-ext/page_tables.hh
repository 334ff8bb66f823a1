// The guest's page tables as the model's walker should see them.
//
// QEMU's own walker runs before a plugin hears of an access, and sets the
// accessed bits that the cold-miss filter looks for. So a PMD or PUD entry
// reads as not accessed until our walker has been through it. This view does
// not notice the guest clearing such a bit, which costs the filter one walk.

#ifndef PCCSIM_QEMU_EXT_PAGE_TABLES_HH
#define PCCSIM_QEMU_EXT_PAGE_TABLES_HH

#include <cstring>
#include <unordered_map>

#include "model/mmu/walk.hh"
#include "qemu-ext/guest.hh"
#include "qemu-ext/recent_lines.hh"

namespace pccsim
{

class PageTables
{
  public:
    explicit PageTables(const Guest &guest) : guest(guest) {}

    std::optional<uint64_t>
    read(const Walk &walk, bool quiet = false)
    {
        const uint8_t *host = guest.at(walk.entryAddress(), sizeof(uint64_t));
        if (!host)
            return std::nullopt;
        if (recentLines && !quiet)
            recentLines->touch(walk.entryAddress(), core, false);
        uint64_t entry = 0;
        std::memcpy(&entry, host, sizeof(entry));
        if (atFilterLevel(walk) && !walk.readsHost()) {
            const auto seen = visited.find(walk.entryAddress());
            if (seen == visited.end() || seen->second != target(entry))
                entry &= ~pte::accessed;
        }
        return entry;
    }

    /** Call it only after read() has succeeded. */
    Walk::Group
    readGroup(const Walk &walk) const
    {
        Walk::Group group{};
        const size_t bytes = walk.groupSize() * sizeof(uint64_t);
        std::memcpy(group.data(), guest.at(walk.groupAddress(), bytes), bytes);
        return group;
    }

    /** All vCPUs share one thread, so nothing can have changed the entry. */
    uint64_t
    update(const Walk &walk)
    {
        // QEMU may have hit in its own, larger TLB, and so not set the bits.
        *guest.at(walk.entryAddress(), 1) |= walk.bitsToSet();
        if (atFilterLevel(walk))
            visited[walk.entryAddress()] = target(walk.expected());
        return walk.expected();
    }

    void
    touch(PhysAddr address, bool write) const
    {
        if (recentLines)
            recentLines->touch(address, core, write);
    }

    struct Quiet
    {
        std::optional<uint64_t>
        read(const Walk &walk)
        {
            return tables.read(walk, true);
        }
        Walk::Group
        readGroup(const Walk &walk) const
        {
            return tables.readGroup(walk);
        }
        uint64_t
        update(const Walk &walk)
        {
            return tables.update(walk);
        }
        PageTables &tables;
    };

    Quiet
    quietly()
    {
        return {*this};
    }

    void
    archive(Archive &archive)
    {
        archive(visited);
    }

    /** If set, each read is recorded there as a use by `core`. */
    RecentLines *recentLines = nullptr;
    unsigned core = 0;

  private:
    static bool
    atFilterLevel(const Walk &walk)
    {
        return walk.level() == 1 || walk.level() == 2;
    }

    static uint64_t
    target(uint64_t entry)
    {
        return entry & (pte::frame | pte::leaf);
    }

    const Guest &guest;
    std::unordered_map<PhysAddr, uint64_t> visited;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_PAGE_TABLES_HH
