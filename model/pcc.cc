#include "model/pcc.hh"

#include <algorithm>
#include <tuple>

namespace pccsim
{

static const char *
nameOf(PageSize region)
{
    return region == PageSize::Huge ? "the 2MB PCC" : "the 1GB PCC";
}

RegionTable::RegionTable(PageSize region, const Geometry &geometry,
                         const PccConfig &config)
    : region(region), array(nameOf(region), geometry),
      replacement(makeReplacement<Region, true>(config.replacement,
                                                nameOf(region), geometry))
{
    if (geometry.entries > PCC_MAX_ENTRIES)
        throw std::invalid_argument("a PCC can have at most " +
                                    std::to_string(PCC_MAX_ENTRIES) +
                                    " entries");
    if (config.counterBits < 2 || config.counterBits > 31)
        throw std::invalid_argument("PCC counters must have 2 to 31 bits");
    saturation = (1U << config.counterBits) - 1;
}

RegionTable::Slot *
RegionTable::find(PhysAddr root, uint64_t number)
{
    const auto matches = [&](const Slot &slot) {
        return slot.tag == number && slot.value.root == root;
    };
    uint16_t &hint = hints[number % hints.size()];
    if (matches(array.all()[hint]))
        return &array.all()[hint];
    for (Slot &slot : array.set(number)) {
        if (matches(slot)) {
            hint = &slot - array.all().data();
            return &slot;
        }
    }
    return nullptr;
}

void
RegionTable::insert(uint64_t number, const Region &value)
{
    Slot &victim = replacement->choose(array, number);
    summary.entries += !victim.used;
    victim = {number, ++clock, value};
}

void
RegionTable::count(PhysAddr root, VirtAddr address, bool huge)
{
    summary.walks++;
    summary.weight++;
    const uint64_t number = pageNumber(address, region);
    Slot *slot = find(root, number);
    if (!slot)
        return insert(number, {root, 0, huge});

    // A promotion or demotion flushes the TLB by reloading CR3, which names no
    // address, so the count restarts when a walk finds the new page size. That
    // does not apply to a 1GB region, which may hold both sizes at once.
    const bool resized = region == PageSize::Huge && slot->value.huge != huge;
    slot->used = ++clock;
    slot->value = {root, resized ? 0 : slot->value.count + 1, huge};
    if (slot->value.count < saturation)
        return;
    for (Slot &each : array.all())
        each.value.count /= 2;
    summary.weight /= 2;
    summary.halvings++;
}

void
RegionTable::invalidate(PhysAddr root, VirtAddr address)
{
    if (Slot *slot = find(root, pageNumber(address, region))) {
        slot->clear();
        summary.entries--;
    }
}

pcc_table
RegionTable::drain(pcc_entry *out)
{
    // Sorting moves slots out of their sets, which are about to be emptied.
    auto &slots = array.all();
    std::sort(slots.begin(), slots.end(), [](const Slot &a, const Slot &b) {
        return std::tie(a.value.count, a.used) >
               std::tie(b.value.count, b.used);
    });
    for (Slot &slot : slots) {
        if (slot.used) {
            *out++ = {raw(slot.value.root), slot.tag * bytesOf(region),
                      slot.value.count, slot.value.huge ? PCC_ENTRY_HUGE : 0U};
        }
        slot = {};
    }
    const pcc_table result = summary;
    summary = {};
    return result;
}

void
RegionTable::save(State &state) const
{
    std::vector<Slot> slots = array.all();
    std::sort(slots.begin(), slots.end(),
              [](const Slot &a, const Slot &b) { return a.used < b.used; });
    state.put(summary.walks, summary.weight, summary.halvings,
              summary.entries);
    for (const Slot &slot : slots) {
        if (slot.used)
            state.put(slot.tag, slot.value.root, slot.value.count,
                      slot.value.huge);
    }
}

void
RegionTable::load(State &state)
{
    std::fill(array.all().begin(), array.all().end(), Slot{});
    summary = {};
    state.get(summary.walks, summary.weight, summary.halvings);
    for (uint64_t left = state.next(); left; left--) {
        const uint64_t number = state.next();
        Region value;
        state.get(value.root, value.count, value.huge);
        value.count = std::min(value.count, saturation - 1);
        insert(number, value);
    }
}

Pcc::Pcc(const PccConfig &config)
    : huge(PageSize::Huge, config.huge, config),
      giant(PageSize::Giant, config.giant, config),
      coldFilter(config.coldFilter), countFetches(config.countFetches)
{}

void
Pcc::observe(const WalkRecord &walk, uint64_t control)
{
    if (walk.access.kind == Kind::Fetch && !countFetches)
        return;
    // The guest can do nothing about the walks to a page that the host splits.
    if (walk.size == PageSize::Giant || walk.hostSize < walk.size)
        return;
    const bool is_huge = walk.size == PageSize::Huge;
    if (walk.hugeWarm || !coldFilter) {
        huge.count(walk.root, walk.access.address, is_huge);
        trained++;
    } else {
        filtered++;
    }
    if ((walk.giantWarm || !coldFilter) &&
        (is_huge || !(control & PCC_CONTROL_HUGE_ONLY)))
        giant.count(walk.root, walk.access.address, is_huge);
}

void
Pcc::invalidate(PhysAddr root, VirtAddr address)
{
    huge.invalidate(root, address);
    giant.invalidate(root, address);
}

bool
Pcc::full() const
{
    return huge.full();
}

void
Pcc::drain(pcc_dump &dump)
{
    dump.huge = huge.drain(dump.entries);
    dump.giant = giant.drain(dump.entries + dump.huge.entries);
    halvings += dump.huge.halvings;
}

Statistics
Pcc::statistics() const
{
    return {
        {"trained", trained}, {"filtered", filtered}, {"halvings", halvings}};
}

void
Pcc::save(State &state) const
{
    state.put(trained, filtered, halvings);
    huge.save(state);
    giant.save(state);
}

void
Pcc::load(State &state)
{
    state.get(trained, filtered, halvings);
    huge.load(state);
    giant.load(state);
}

} // namespace pccsim
