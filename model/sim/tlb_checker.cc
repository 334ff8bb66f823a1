#include "model/sim/tlb_checker.hh"

#include <algorithm>

namespace pccsim
{

namespace
{

constexpr int pcidShift = 52;
constexpr uint64_t anyPcid = 0xfff;

uint64_t
prefix(VirtAddr address, int level)
{
    return raw(address) >> levelShift(level);
}

bool
isLeaf(uint64_t entry, int level)
{
    return level == 0 || (entry & pte::leaf);
}

/** Whether a leaf gives the hit's frame, and at least the hit's rights. */
bool
supports(uint64_t leaf, int level, const Mapping &hit)
{
    return level == levelOf(hit.size) &&
           (leaf & pte::frame) >> levelShift(level) ==
               raw(hit.frame) >> levelShift(level) &&
           (!hit.rights.write || (leaf & pte::write)) &&
           (!hit.rights.user || (leaf & pte::user)) &&
           (!hit.rights.execute || !(leaf & pte::noExecute));
}

template <class Entries, class Test>
bool
any(const Entries &entries, uint64_t key, Test test)
{
    const auto found = entries.find(key);
    return found != entries.end() &&
           std::any_of(found->second.begin(), found->second.end(), test);
}

} // namespace

uint64_t
TlbChecker::keyOf(VirtAddr address, int level, bool leaf) const
{
    const uint64_t owner = leaf && !isUser(address) ? anyPcid : pcid;
    return prefix(address, level) | owner << pcidShift;
}

void
TlbChecker::setPcid(uint16_t current)
{
    invalidations += current != pcid;
    pcid = current;
}

void
TlbChecker::recordRead(VirtAddr address, int level, PhysAddr from,
                       uint64_t value, PhysAddr root, uint64_t issued)
{
    const uint64_t table = raw(from) & pte::frame;
    const bool reachable =
        level == rootLevel
            ? table == raw(root)
            : any(pointers[level + 1], keyOf(address, level + 1, false),
                  [&](uint64_t above) {
                      return (above & pte::frame) == table;
                  });
    if (issued != invalidations || !reachable || !(value & pte::present))
        return;
    const bool leaf = level < rootLevel && isLeaf(value, level);
    auto &known =
        (leaf ? leaves[level] : pointers[level])[keyOf(address, level, leaf)];
    if (std::find(known.begin(), known.end(), value) == known.end())
        known.push_back(value);
}

void
TlbChecker::pageFault(VirtAddr address)
{
    invalidations++;
    for (int level = 0; level < rootLevel; level++) {
        leaves[level].erase(keyOf(address, level, true));
        pointers[level + 1].erase(keyOf(address, level + 1, false));
    }
}

void
TlbChecker::invlpg(VirtAddr address)
{
    pageFault(address);
    pointers = {};
}

void
TlbChecker::flush(bool globals)
{
    invalidations++;
    const auto flushed = [&](uint64_t key) {
        return globals || key >> pcidShift == pcid ||
               key >> pcidShift == anyPcid;
    };
    for (Entries &entries : pointers) {
        for (auto i = entries.begin(); i != entries.end();)
            i = flushed(i->first) ? entries.erase(i) : std::next(i);
    }
    for (Entries &entries : leaves) {
        for (auto i = entries.begin(); i != entries.end();) {
            auto &values = i->second;
            const auto goes = [&](uint64_t value) {
                return flushed(i->first) &&
                       (globals || !(value & pte::global));
            };
            values.erase(std::remove_if(values.begin(), values.end(), goes),
                         values.end());
            i = values.empty() ? entries.erase(i) : std::next(i);
        }
    }
}

TlbChecker::Verdict
TlbChecker::judge(VirtAddr address, const Mapping &hit, PhysAddr root,
                  const Reader &read) const
{
    const int size = levelOf(hit.size);
    if (!any(leaves[size], keyOf(address, size, true),
             [&](uint64_t leaf) { return supports(leaf, size, hit); }))
        return Verdict::Wrong;

    PhysAddr table = root;
    for (int level = rootLevel;; level--) {
        const uint64_t entry =
            read(table + 8 * (prefix(address, level) % 512));
        if (!(entry & pte::present))
            return Verdict::Stale;
        if (isLeaf(entry, level))
            return supports(entry, level, hit) ? Verdict::Current
                                               : Verdict::Stale;
        table = PhysAddr{entry & pte::frame};
    }
}

} // namespace pccsim
