#include "qemu-ext/fast_strings.hh"

#include <array>
#include <cstring>
#include <utility>

namespace pccsim
{

std::optional<FastString>
FastStrings::start(const StringSite &site, FastString now, uint64_t rax)
{
    if (site.counted)
        machine.startsString(vcpu, site.pc);
    // QEMU hides the direction flag, so a string is known to run forwards only
    // once it has. One that runs backwards starts anew for each element.
    now.elementBytes = last.elementBytes;
    FastString expected = last;
    if (stored)
        expected.advance(last.elementBytes);
    const bool goes_on =
        std::exchange(pc, site.pc) == site.pc && now.to == expected.to &&
        now.count == expected.count && now.from == expected.from;
    uint64_t bytes = 0;
    if (!goes_on) {
        shown = now;
    } else if (stored) {
        if (shown.count == last.count) {
            shown.elementBytes = now.elementBytes;
            shown.advance(shown.nextBytes());
        }
        bytes = moveInPage(now, rax);
        now.advance(bytes);
        for (; shown.count > now.count; shown.advance(shown.nextBytes())) {
            if (site.copies)
                model(site, Kind::Load, shown);
            model(site, Kind::Store, shown);
        }
    }
    last = now;
    stored = false;
    return bytes ? std::optional(now) : std::nullopt;
}

void
FastStrings::accessed(const StringSite &site, Kind kind, unsigned bytes,
                      std::optional<PhysAddr> memory)
{
    last.elementBytes = bytes;
    stored = kind == Kind::Store;
    (stored ? to : from) = memory;
    if (shown.count == last.count)
        model(site, kind, last);
}

uint64_t
FastStrings::moveInPage(const FastString &now, uint64_t rax) const
{
    constexpr uint64_t page = FastString::pageBytes;
    const unsigned element = now.elementBytes;
    if (!to || (now.copies && !from))
        return 0;
    const auto left = [&](uint64_t moved) {
        return page - std::min(page, moved % page + element);
    };
    uint64_t bytes = left(last.to);
    if (now.copies) {
        // The two may be the same memory, even at different addresses.
        bytes = std::min({bytes, left(last.from), raw(*to) - raw(*from)});
    }
    bytes = element * std::min(now.count, bytes / element);
    if (!bytes)
        return 0;

    std::array<uint64_t, page / sizeof(uint64_t)> data;
    if (now.copies) {
        const PhysAddr source{raw(*from) + element};
        if (!machine.readMemory(source, data.data(), bytes))
            return 0;
    } else {
        std::fill_n(data.begin(), (bytes + 7) / 8, now.fillWord(rax));
    }
    write(raw(*to) + element, data.data(), bytes, true);
    return bytes;
}

void
FastStrings::model(const StringSite &site, Kind kind, const FastString &at)
{
    if (site.modelled) {
        machine.access(
            vcpu, kind, kind == Kind::Load ? at.from : at.to,
            machine.takeAlias(Machine::withAlias(site.pc, site.alias)),
            at.elementBytes);
    }
    if (site.counted && kind == Kind::Store)
        machine.stringPass(vcpu, site.pc, site.copies ? 2 : 1);
}

} // namespace pccsim
