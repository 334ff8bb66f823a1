// A Mapping as a number of 52 bits, for snapshots.

#ifndef PCCSIM_MODEL_MMU_PACKED_MAPPING_HH
#define PCCSIM_MODEL_MMU_PACKED_MAPPING_HH

#include "model/base/address.hh"

namespace pccsim
{

inline uint64_t
packMapping(const Mapping &mapping)
{
    const Rights &rights = mapping.rights;
    const unsigned flags = rights.write | rights.user << 1 |
                           rights.execute << 2 | mapping.dirty << 3 |
                           mapping.global << 4 | mapping.uncacheable << 5 |
                           levelOf(mapping.size) << 6;
    return raw(mapping.frame) << 4 | flags << 8 |
           static_cast<uint8_t>(mapping.reach);
}

inline Mapping
unpackMapping(uint64_t word)
{
    const auto flag = [&](int number) {
        return (word >> (8 + number) & 1) != 0;
    };
    return {PhysAddr{word >> 4 & pte::frame},
            static_cast<PageSize>(word >> 14 & 3),
            {flag(0), flag(1), flag(2)},
            flag(3),
            flag(4),
            flag(5),
            static_cast<int8_t>(word)};
}

} // namespace pccsim

#endif // PCCSIM_MODEL_MMU_PACKED_MAPPING_HH
