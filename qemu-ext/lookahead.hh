// Prefetches, into the host's caches, what the guest is about to load. It
// makes the engine faster, and has no effect on the guest or on any count.
//
// A real core overlaps the cache misses of a loop over a[b[i]]. Here the model
// runs between any two of them, so the host would wait for each in turn. This
// finds such loops as an indirect memory prefetcher does (Yu et al., MICRO
// 2015), by guessing a and its element size until the guess keeps holding.

#ifndef PCCSIM_QEMU_EXT_LOOKAHEAD_HH
#define PCCSIM_QEMU_EXT_LOOKAHEAD_HH

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "qemu-ext/guest.hh"
#include "qemu-ext/soft_tlb.hh"

namespace pccsim
{

class Lookahead
{
  public:
    explicit Lookahead(const Guest &guest) : guest(guest) {}

    /** It costs more than it saves, unless the guest is in such a loop. */
    bool
    awake() const
    {
        return loadsLeft;
    }

    /**
     * A load is to a page that was not used lately.
     * @param now How many accesses the guest has made.
     */
    void
    scattered(uint64_t now)
    {
        isScattered = true;
        if (!loadsLeft && now >= wakeAt) {
            loadsLeft = trial;
            wakeAt = now + nap;
        }
    }

    void
    load(const Access &access, unsigned bytes, const Mapping &mapping,
         PhysAddr root)
    {
        if (!loadsLeft)
            return;
        if (!--loadsLeft)
            judgeTrial();
        Site &site = sites[access.pc % sites.size()];
        const uint64_t address = raw(access.address);
        const uint64_t step = address - std::exchange(site.last, address);
        site.inOrder = (site.inOrder << 1) | (step == bytes);
        if (site.inOrder) {
            streams[latest ^= 1] = {mapping.translate(access.address), bytes};
        } else if (step) {
            follow(site, root);
        }
        isScattered = false;
    }

    SoftTlb qemuTlb;

  private:
    /** How many elements of b to look ahead by. */
    static constexpr unsigned distance = 14;
    static constexpr size_t batch = 8;
    static constexpr uint8_t mostTrust = 8;
    /** It stays awake if it foresaw so many scattered loads in a trial. */
    static constexpr unsigned trial = 1024, enoughForeseen = 16;
    static constexpr uint64_t shortestNap = 2 * trial, longestNap = 1 << 17;

    /** What is known of one load instruction. */
    struct Site
    {
        uint64_t last = 0;
        uint64_t array = 0;
        /** One bit for each recent load: whether it followed the last one. */
        uint8_t inOrder = 0;
        /** Which stream is b, and above that the log of an element's size. */
        uint8_t guess = 0;
        uint8_t trust = 0;
    };

    struct Stream
    {
        PhysAddr at{};
        unsigned bytes = 0;
    };

    void
    judgeTrial()
    {
        const bool paid = std::exchange(foreseen, 0) >= enoughForeseen;
        loadsLeft = paid ? trial : 0;
        nap = paid ? shortestNap : std::min(2 * nap, longestNap);
    }

    /** The low 32 bits are enough for any index. */
    uint64_t
    indexAt(PhysAddr address) const
    {
        uint32_t index = 0;
        if (const uint8_t *host = guest.at(address, sizeof(index)))
            std::memcpy(&index, host, sizeof(index));
        return index;
    }

    void
    follow(Site &site, PhysAddr root)
    {
        const auto offset = [&](unsigned ahead) {
            const Stream &b = streams[latest ^ (site.guess & 1)];
            return indexAt(b.at + uint64_t{ahead} * b.bytes)
                   << (site.guess >> 1 & 3);
        };
        if (site.array + offset(0) == site.last) {
            site.trust = std::min<uint8_t>(site.trust + 1, mostTrust);
            foreseen += isScattered;
            wanted[waiting++] = VirtAddr{site.array + offset(distance)};
            if (waiting == wanted.size())
                prefetchWanted(root);
        } else if (site.trust) {
            site.trust--;
        } else {
            site.guess++;
            site.array = site.last - offset(0);
        }
    }

    /** Where a walk has got to. A level below 0 is the end of a failed one. */
    struct Step
    {
        PhysAddr table{};
        int level = -1;
        bool leaf = false;
    };

    /** Goes down to a table at the level `last`, or else to the page. */
    Step
    descend(VirtAddr address, Step step, int last) const
    {
        while (step.level > last && !step.leaf) {
            const uint64_t slot = raw(address) >> levelShift(step.level) & 511;
            const uint8_t *host = guest.at(step.table + 8 * slot, 8);
            uint64_t entry = 0;
            if (host)
                std::memcpy(&entry, host, sizeof(entry));
            if (!(entry & pte::present))
                return {};
            step.table = PhysAddr{entry & pte::frame};
            step.leaf = !step.level || (entry & pte::leaf);
            step.level -= !step.leaf;
        }
        return step;
    }

    /**
     * A prefetch waits for the host's own page walk, and a batch's overlap.
     * Most of a batch lie in one gigabyte, and share the top of their walks.
     */
    [[gnu::noinline]] void
    prefetchWanted(PhysAddr root)
    {
        std::array<const uint8_t *, batch> found{};
        for (const VirtAddr address : wanted)
            qemuTlb.prefetch(address);
        uint64_t gigabyte = UINT64_MAX;
        Step top;
        for (size_t i = 0; i < batch; i++) {
            const uint64_t own = pageNumber(wanted[i], PageSize::Giant);
            if (std::exchange(gigabyte, own) != own)
                top = descend(wanted[i], {root, rootLevel}, 1);
            if (const Step page = descend(wanted[i], top, -1); page.leaf) {
                const uint64_t size = uint64_t{1} << levelShift(page.level);
                found[i] = guest.at(page.table + raw(wanted[i]) % size, 1);
            }
        }
        for (const uint8_t *host : found)
            __builtin_prefetch(host);
        waiting = 0;
    }

    unsigned loadsLeft = 0;
    unsigned foreseen = 0;
    bool isScattered = false;
    uint64_t wakeAt = 0;
    uint64_t nap = shortestNap;
    const Guest &guest;
    std::array<Site, 512> sites;
    /** The latest two loads that were part of a pass through an array. */
    std::array<Stream, 2> streams;
    unsigned latest = 0;
    std::array<VirtAddr, batch> wanted{};
    size_t waiting = 0;
};

} // namespace pccsim

#endif // PCCSIM_QEMU_EXT_LOOKAHEAD_HH
