#include "qemu-ext/decode.hh"

#include <cstring>

namespace pccsim
{

namespace
{

/** `bytes` starts at the ModRM byte. */
Privileged
decodeInvlpg(const uint8_t *bytes, unsigned rex, uint64_t next)
{
    const unsigned mode = *bytes >> 6;
    unsigned base = *bytes++ & 7;
    const bool has_sib = base == 4;

    Privileged result{Privileged::Op::Invlpg};
    if (has_sib) {
        const unsigned index = (*bytes >> 3 & 7) | (rex & 2) << 2;
        result.index = index == 4 ? Privileged::none : static_cast<int>(index);
        result.scale = *bytes >> 6;
        base = *bytes++ & 7;
    }
    const bool no_base = mode == 0 && base == 5;
    if (!no_base)
        result.base = static_cast<int>(base | (rex & 1) << 3);

    if (mode == 1) {
        result.offset = uint64_t{*bytes} - (*bytes & 0x80 ? 0x100 : 0);
    } else if (mode == 2 || no_base) {
        int32_t offset = 0;
        std::memcpy(&offset, bytes, sizeof(offset));
        result.offset = offset + (no_base && !has_sib ? next : 0);
    }
    return result;
}

} // namespace

std::optional<Privileged>
decode(const Code &code, uint64_t next)
{
    const uint8_t *bytes = code.data();
    // Linux pads patched instructions with CS and DS prefixes.
    while ((*bytes == 0x2e || *bytes == 0x3e) && bytes < &code[4])
        bytes++;
    const unsigned rex = *bytes >> 4 == 4 ? *bytes++ : 0;
    if (bytes[0] != 0x0f)
        return std::nullopt;

    const unsigned modrm = bytes[2];
    const unsigned reg = modrm >> 3 & 7;
    if (bytes[1] == 0x30)
        return Privileged{Privileged::Op::Wrmsr};
    if (bytes[1] == 0x22 && !(rex & 4) && (reg == 3 || reg == 4)) {
        return Privileged{reg == 3 ? Privileged::Op::WriteCr3
                                   : Privileged::Op::WriteCr4,
                          static_cast<int>((modrm & 7) | (rex & 1) << 3)};
    }
    if (bytes[1] == 0x01 && reg == 7 && modrm >> 6 != 3)
        return decodeInvlpg(bytes + 2, rex, next);
    return std::nullopt;
}

} // namespace pccsim
