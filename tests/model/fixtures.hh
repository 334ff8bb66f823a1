// Page tables and hardware for the tests to work on.

#ifndef PCCSIM_TESTS_MODEL_FIXTURES_HH
#define PCCSIM_TESTS_MODEL_FIXTURES_HH

#include <map>
#include <memory>
#include <vector>

#include "model/mmu/core.hh"
#include "model/pcc.hh"

namespace pccsim
{

constexpr uint64_t page4k = bytesOf(PageSize::Base);
constexpr uint64_t page2m = bytesOf(PageSize::Huge);
constexpr uint64_t page1g = bytesOf(PageSize::Giant);
constexpr unsigned anySize = 7;
constexpr unsigned anyKind = 7;
constexpr PhysAddr testRoot{0x1000};

/** Page tables whose entries start with their accessed bits clear. */
struct FakeTables
{
    static constexpr uint64_t open = pte::present | pte::write | pte::user;

    /** Makes the tables above the entry if need be. */
    uint64_t &
    entry(uint64_t address, int level)
    {
        uint64_t table = raw(testRoot);
        for (int at = rootLevel;; at--) {
            uint64_t &word =
                words[table + 8 * (address >> levelShift(at) & 511)];
            if (at == level)
                return word;
            if (!word)
                word = (nextTable += page4k) | open;
            table = word & pte::frame;
        }
    }

    void
    map(uint64_t address, uint64_t frame, PageSize size, uint64_t bits = open)
    {
        entry(address, levelOf(size)) =
            frame | bits | (size == PageSize::Base ? 0 : pte::leaf);
    }

    std::optional<uint64_t>
    read(const Walk &walk)
    {
        return words[raw(walk.entryAddress())];
    }

    void
    touch(PhysAddr, bool)
    {}

    auto &
    quietly()
    {
        return *this;
    }

    Walk::Group
    readGroup(const Walk &walk)
    {
        Walk::Group group{};
        for (unsigned i = 0; i < walk.groupSize(); i++)
            group[i] = words[raw(walk.groupAddress()) + 8 * i];
        return group;
    }

    uint64_t
    update(const Walk &walk)
    {
        uint64_t &word = words[raw(walk.entryAddress())];
        const uint64_t before = word;
        if (before == walk.expected())
            word |= walk.bitsToSet();
        return before;
    }

    std::map<uint64_t, uint64_t> words;
    uint64_t nextTable = raw(testRoot);
};

inline std::vector<pcc_entry>
drained(Tracker &tracker, bool giant = false)
{
    const auto dump = std::make_unique<pcc_dump>();
    tracker.drain(*dump);
    const pcc_entry *first = dump->entries + (giant ? dump->huge.entries : 0);
    return {first, first + (giant ? dump->giant : dump->huge).entries};
}

inline CoreConfig
smallCore()
{
    return {{{"l1i", 1, {4, 0}, anySize, bit(Kind::Fetch)},
             {"l1d", 1, {4, 0}, anySize, bit(Kind::Load) | bit(Kind::Store)},
             {"l2", 2, {16, 4}, anySize, anyKind}},
            {{{{32, 4}, {4, 0}, {2, 0}}}}};
}

/** A core that tracks its walks, over its own tables. */
struct TestCore
{
    explicit TestCore(const CoreConfig &config = smallCore())
        : core(config, dump)
    {
        core.setPaging({testRoot});
        core.peek = [this](const Walk &walk) { return *tables.read(walk); };
        dump.writeMsr(PCC_MSR_CONTROL, PCC_CONTROL_TRACK);
    }

    uint64_t
    physical(uint64_t address)
    {
        return raw(touch(address).mapping.translate(VirtAddr{address}));
    }

    Core::Outcome
    touch(uint64_t address, Kind kind = Kind::Load, bool user = true)
    {
        return core.translate({VirtAddr{address}, kind, user}, tables);
    }

    FakeTables tables;
    Pcc pcc{{}};
    DumpControl dump{pcc, {}};
    Core core;
};

} // namespace pccsim

#endif // PCCSIM_TESTS_MODEL_FIXTURES_HH
