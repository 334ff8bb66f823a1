// Carries what a core's translation hardware holds from QEMU to gem5.

#include "model/mmu/core.hh"

namespace pccsim
{

namespace
{

/**
 * Whether `truth` supports `held` at an address. QEMU's model sees no faults,
 * and so keeps a read-only entry after a fault has made its page writable.
 * gem5 would take that fault again, so such an entry gets the new rights.
 */
bool
reconcile(const Walk &truth, Mapping &held)
{
    const Mapping &now = truth.mapping();
    const VirtAddr address = truth.access.address;
    if (truth.fault() != Fault::None || now.size != held.size ||
        now.translate(address) != held.translate(address) ||
        now.rights.write < held.rights.write ||
        now.rights.execute < held.rights.execute)
        return false;
    if (now.rights.write == held.rights.write)
        return true;
    // The other pages of a coalesced entry may still be read-only.
    if (held.reach > 0)
        return false;
    held.rights = now.rights;
    held.dirty = now.dirty;
    return true;
}

} // namespace

void
Core::archiveArrays(Archive archive)
{
    archive(tlbs, walkCache);
    if (hostMmu)
        archive(*hostMmu);
    for (PhysAddr &root : rootOf)
        archive(root);
}

WarmState
Core::warmState()
{
    WarmState state;
    archiveArrays({state.arrays, Archive::Save});
    if (extension)
        state.plugin = extension->history.value().parts();
    return state;
}

void
Core::inherit(WarmState state,
              const std::function<uint64_t(const Walk &)> &read)
{
    archiveArrays({state.arrays, Archive::Load});
    if (state.arrays.position != state.arrays.words.size() ||
        state.plugin.empty() == extension.has_value())
        throw std::invalid_argument(
            "the snapshot comes from other translation hardware");

    const auto walk = [&](VirtAddr address, uint16_t pcid) {
        Paging own = paging;
        own.pcid = pcid;
        own.root = rootOf.at(pcid);
        return walkQuietly({address, Kind::Load, false}, own, read);
    };
    const Review review = [&](VirtAddr first, uint16_t pcid, Mapping &held) {
        const uint64_t pages = uint64_t{1} << std::max<int>(held.reach, 0);
        for (uint64_t page = 0; page < pages; page++) {
            const VirtAddr address{raw(first) + page * bytesOf(held.size)};
            if (!reconcile(walk(address, pcid), held))
                return false;
        }
        return true;
    };
    tlbs.keepOnly(review);
    walkCache.keepOnly([&](VirtAddr address, uint16_t pcid, int level) {
        return walk(address, pcid).tables[level];
    });
    if (extension)
        extension->replay(state.plugin, review);
}

} // namespace pccsim
