// TLB fills and invalidation.

#include "model/mmu/tlb.hh"

#include <algorithm>

#include "model/mmu/packed_mapping.hh"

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
        tlb.get<std::string>("replacement"),
        tlb.get<unsigned>("coalesce"),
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
        if (config.coalesce != 1) {
            const int shift = __builtin_ctz(config.coalesce | maxGroup);
            if (config.coalesce != 1U << shift ||
                (_groupShift && _groupShift != shift))
                throw std::invalid_argument(
                    what + " must coalesce 2, 4 or 8 pages, as the others do");
            _groupShift = shift;
        }
        arrays.emplace_back(what, config.geometry);
        replacements.push_back(makeReplacement<Mapping>(
            config.replacement, what, config.geometry));
    }

    for (const Kind kind : kinds) {
        if (_groupShift)
            addProbes(configs, kind, PageSize::Base, _groupShift);
        for (const PageSize size : pageSizes) {
            addProbes(configs, kind, size, 0);
            // No x86 core has a 1GB instruction TLB that software relies on.
            if (kind == Kind::Fetch && size == PageSize::Giant)
                continue;
            const auto &first = probes[0][static_cast<size_t>(kind)];
            if (std::none_of(first.begin(), first.end(), [&](const Probe &p) {
                    return p.shift == levelShift(levelOf(size));
                }))
                throw std::invalid_argument(
                    "the level-1 TLBs must hold 4KB and 2MB pages for "
                    "fetches, and 4KB, 2MB and 1GB pages for loads and "
                    "stores");
        }
    }
}

void
TlbHierarchy::addProbes(const std::vector<TlbConfig> &configs, Kind kind,
                        PageSize size, int reach)
{
    for (size_t i = 0; i < configs.size(); i++) {
        const TlbConfig &c = configs[i];
        if ((c.sizes & bit(size)) && (c.serves & bit(kind)) &&
            (!reach || c.coalesce > 1)) {
            probes[c.level - 1][static_cast<size_t>(kind)].push_back(
                {&arrays[i], levelShift(levelOf(size)) + reach,
                 replacements[i].get()});
        }
    }
}

void
TlbHierarchy::startUsing(bool user, int shift)
{
    const unsigned shifts = shiftsFilled[user] |= 1U << shift;
    const auto unused = [&](const Probe &p) {
        return !(shifts >> p.shift & 1);
    };
    inUse[user] = probes;
    for (auto &level : inUse[user]) {
        for (std::vector<Probe> &list : level) {
            list.erase(std::remove_if(list.begin(), list.end(), unused),
                       list.end());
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
    const uint64_t tag = insert(1, address, kind, mapping);
    insert(0, address, kind, mapping);
    if (tag == emptyTag)
        return std::nullopt;
    return Page{addressOf(tag), pageSizes[(shiftOf(tag) - levelShift(0)) / 9],
                static_cast<uint16_t>(tag >> pcidShift)};
}

void
TlbHierarchy::prefill(VirtAddr address, const Mapping &mapping)
{
    drop(address);
    insert(1, address, Kind::Load, mapping);
    if (!holds(address))
        insert(0, address, Kind::Load, mapping);
}

TlbHierarchy::Slot *
TlbHierarchy::chooseVictim(size_t level, VirtAddr address, Kind kind,
                           int shift)
{
    // Where several arrays could take the page, they act as one wider set.
    const uint64_t number = raw(address) >> shift;
    Slot *victim = nullptr;
    for (const Probe &p : probesInUse(level, address, kind)) {
        if (p.shift != shift)
            continue;
        Slot &own = p.replacement->choose(*p.array, number);
        if (!victim || own.used < victim->used)
            victim = &own;
    }
    return victim;
}

uint64_t
TlbHierarchy::insert(size_t level, VirtAddr address, Kind kind,
                     const Mapping &mapping)
{
    const int shift = mapping.shift();
    if (!(shiftsFilled[isUser(address)] >> shift & 1))
        startUsing(isUser(address), shift);
    const bool coalesced = _groupShift && shift == levelShift(0) + _groupShift;
    Slot *victim = chooseVictim(level, address, kind, shift);
    if (!victim) {
        if (!coalesced)
            return emptyTag;
        return insert(level, address, kind,
                      mapping.withReach(address, mapping.reach - _groupShift));
    }
    holdsPieces |= mapping.reach < 0;
    // A search finds a coalesced entry before any of its pages' own.
    if (!level && coalesced) {
        const uint64_t first = raw(address) >> shift << _groupShift;
        for (auto &ofKind : recent) {
            for (uint64_t i = 0; i < uint64_t{1} << _groupShift; i++)
                ofKind[(first + i) % recentPages] = {};
        }
    }
    const uint64_t replaced = victim->tag;
    *victim = {tagOf(address, shift), ++clock, mapping};
    return replaced;
}

void
TlbHierarchy::drop(VirtAddr address)
{
    for (Array &array : arrays) {
        for (unsigned left = shiftsFilled[isUser(address)]; left;
             left &= left - 1) {
            const int shift = __builtin_ctz(left);
            for (Slot &slot : array.set(raw(address) >> shift)) {
                if (slot.tag == tagOf(address, shift))
                    slot.clear();
            }
        }
    }
}

void
TlbHierarchy::invalidate(VirtAddr address)
{
    drop(address);
    if (!holdsPieces)
        return;
    for (Array &array : arrays) {
        for (Slot &slot : array.all()) {
            if (slot.used && isVisible(slot.tag) &&
                slot.value.sharesPage(addressOf(slot.tag), address))
                slot.clear();
        }
    }
}

void
TlbHierarchy::flush(bool globals)
{
    for (Array &array : arrays) {
        for (Slot &slot : array.all()) {
            if (globals ||
                (slot.used && !slot.value.global && isVisible(slot.tag)))
                slot.clear();
        }
    }
}

void
TlbHierarchy::setPcid(uint16_t pcid)
{
    pcidBits = uint64_t{pcid} << pcidShift;
    recent = {};
}

void
TlbHierarchy::archive(Archive &archive)
{
    archive(clock, holdsPieces, shiftsFilled[0], shiftsFilled[1]);
    for (Array &array : arrays) {
        array.archive(archive, [&](Mapping &mapping) {
            uint64_t word = packMapping(mapping);
            archive(word);
            mapping = unpackMapping(word);
        });
    }
    if (archive.direction == Archive::Save)
        return;
    recent = {};
    for (const bool user : {false, true}) {
        if (shiftsFilled[user])
            startUsing(user, __builtin_ctz(shiftsFilled[user]));
    }
}

void
TlbHierarchy::keepOnly(const Review &review)
{
    for (Array &array : arrays) {
        for (Slot &slot : array.all()) {
            const VirtAddr address = addressOf(slot.tag);
            const uint64_t owner = isUser(address) ? slot.tag : pcidBits;
            if (slot.used && !review(address, owner >> pcidShift, slot.value))
                slot.clear();
        }
    }
}

} // namespace pccsim
