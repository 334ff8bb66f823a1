// TLB fills, replacement and invalidation. chooseVictim() picks the entry to
// evict, by the time of last use that each hit and fill records in Slot::used.
// Another policy keeps its state in Slot, in tlb.hh, and is chosen by a
// setting that TlbConfig::read() reads.

#include "model/mmu/tlb.hh"

#include <algorithm>

namespace pccsim
{

TlbConfig
TlbConfig::read(const std::string &name, const JsonTable &tlb)
{
    return {
        name,
        tlb.get<unsigned>("level"),
        {tlb.get<unsigned>("entries"), tlb.get<unsigned>("ways"),
         tlb.get<bool>("xor_index")},
        tlb.setOf("sizes", {"4K", "2M", "1G"}),
        tlb.setOf("serves", {"fetch", "load", "store"}),
    };
}

TlbHierarchy::TlbHierarchy(const std::vector<TlbConfig> &configs)
{
    for (const TlbConfig &config : configs) {
        const std::string what = "TLB " + config.name;
        if (config.level != 1 && config.level != 2)
            throw std::invalid_argument(what + " must be at level 1 or 2");
        if (!config.sizes || !config.serves)
            throw std::invalid_argument(
                what + " must hold a page size and serve a kind of access");
        arrays.emplace_back(what, config.geometry);
    }

    for (const Kind kind : kinds) {
        for (const PageSize size : pageSizes) {
            for (size_t i = 0; i < configs.size(); i++) {
                const TlbConfig &c = configs[i];
                if ((c.sizes & bit(size)) && (c.serves & bit(kind))) {
                    probes[c.level - 1][static_cast<size_t>(kind)].push_back(
                        {&arrays[i], size});
                }
            }
            // No x86 core has a 1GB instruction TLB that software relies on.
            if (kind == Kind::Fetch && size == PageSize::Giant)
                continue;
            const auto &first = probes[0][static_cast<size_t>(kind)];
            if (std::none_of(first.begin(), first.end(),
                             [&](const Probe &p) { return p.size == size; }))
                throw std::invalid_argument(
                    "the level-1 TLBs must hold 4KB and 2MB pages for "
                    "fetches, and 4KB, 2MB and 1GB pages for loads and "
                    "stores");
        }
    }
}

const Mapping *
TlbHierarchy::lookupL2(VirtAddr address, Kind kind)
{
    Slot *slot = find(1, address, kind);
    if (!slot)
        return nullptr;
    slot->used = ++clock;
    insert(0, address, kind, slot->value);
    return &slot->value;
}

std::optional<TlbHierarchy::Page>
TlbHierarchy::fill(VirtAddr address, Kind kind, const Mapping &mapping)
{
    sizesFilled[isUser(address)] |= bit(mapping.size);
    const uint64_t tag = insert(1, address, kind, mapping);
    insert(0, address, kind, mapping);
    if (tag == Array::empty)
        return std::nullopt;
    const PageSize size = pageSizes[tag & 3];
    return Page{VirtAddr{(tag >> 2) * bytesOf(size)}, size};
}

TlbHierarchy::Slot *
TlbHierarchy::chooseVictim(size_t level, VirtAddr address, Kind kind,
                           PageSize size)
{
    // Where several arrays could take the page, they act as one wider set.
    Slot *victim = nullptr;
    for (const Probe &p : probes[level][static_cast<size_t>(kind)]) {
        if (p.size != size)
            continue;
        Slot &oldest = p.array->oldest(pageNumber(address, size));
        if (!victim || oldest.used < victim->used)
            victim = &oldest;
    }
    return victim;
}

uint64_t
TlbHierarchy::insert(size_t level, VirtAddr address, Kind kind,
                     const Mapping &mapping)
{
    Slot *victim = chooseVictim(level, address, kind, mapping.size);
    if (!victim)
        return Array::empty;
    const uint64_t replaced = victim->tag;
    *victim = {tagOf(address, mapping.size), ++clock, mapping};
    return replaced;
}

void
TlbHierarchy::invalidate(VirtAddr address)
{
    for (Array &array : arrays) {
        for (const PageSize size : pageSizes) {
            for (Slot &slot : array.set(pageNumber(address, size))) {
                if (slot.tag == tagOf(address, size))
                    slot.clear();
            }
        }
    }
}

void
TlbHierarchy::flush(bool globals)
{
    for (Array &array : arrays) {
        for (Slot &slot : array.all()) {
            if (globals || !slot.value.global)
                slot.clear();
        }
    }
}

} // namespace pccsim
