#include "qemu-ext/decode.hh"

#include <algorithm>
#include <cstring>
#include <string_view>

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
    if (bytes[0] == 0xf4)
        return Privileged{Privileged::Op::Hlt};
    if (bytes[0] == 0xcf)
        return Privileged{Privileged::Op::Iret};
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

unsigned
stringAccesses(const Code &code)
{
    // Segments, operand size and address size. REX is tested apart.
    constexpr std::string_view otherPrefixes =
        "\x26\x2e\x36\x3e\x64\x65\x66\x67";
    bool repeated = false;
    for (const uint8_t byte : code) {
        if (byte == 0xf2 || byte == 0xf3)
            repeated = true;
        else if (byte >= 0xa4 && byte <= 0xa7) // MOVS, CMPS
            return repeated ? 2 : 0;
        else if (byte >= 0xaa && byte <= 0xaf) // STOS, LODS, SCAS
            return repeated ? 1 : 0;
        else if (byte >> 4 != 4 && otherPrefixes.find(static_cast<char>(
                                       byte)) == std::string_view::npos)
            break;
    }
    return 0;
}

bool
isFastString(const Code &code)
{
    const auto *opcode = std::find_if(code.begin(), code.end(), [](int byte) {
        return byte != 0xf2 && byte != 0xf3 && byte != 0x66 && byte >> 4 != 4;
    });
    return stringAccesses(code) &&
           (*opcode >> 1 == 0xa4 >> 1 || *opcode >> 1 == 0xaa >> 1);
}

bool
isMadeInPieces(const Code &code)
{
    // Only segment and address-size prefixes may come before VEX.
    const auto *vex = std::find_if(code.begin(), &code[8], [](int byte) {
        return byte >> 2 != 0x64 >> 2 && (byte & 0xe7) != 0x26;
    });
    if (*vex >> 1 != 0xc4 >> 1)
        return false;
    const bool three = *vex == 0xc4, wide = vex[1 + three] & 4;
    const int opcode = (three ? vex[1] & 0x1f : 1) << 8 | vex[2 + three];
    const bool gather = opcode >> 2 == 0x290 >> 2;
    const bool masked =
        opcode >> 2 == 0x22c >> 2 || (opcode | 2) == 0x28e || opcode == 0x1f7;
    return masked || (wide && !gather);
}

Branch::Kind
branchKind(const Code &code)
{
    // Segments stand for hints and NOTRACK, and REP for BND.
    const auto *opcode = std::find_if(code.begin(), &code[8], [](int byte) {
        return (byte & 0xe7) != 0x26 && byte >> 1 != 0xf2 >> 1 &&
               byte >> 4 != 4;
    });
    if (*opcode >> 4 == 7 || (*opcode == 0x0f && opcode[1] >> 4 == 8))
        return Branch::Conditional;
    const int extension = opcode[1] >> 3 & 7;
    switch (*opcode) {
    case 0xc2:
    case 0xc3:
        return Branch::Return;
    case 0xe8:
        return Branch::Call;
    case 0xe9:
    case 0xeb:
        return Branch::Jump;
    case 0xff:
        return extension == 2   ? Branch::IndirectCall
               : extension == 4 ? Branch::IndirectJump
                                : Branch::None;
    default:
        return Branch::None;
    }
}

bool
isPause(const Code &code)
{
    return code[0] == 0xf3 && code[1] == 0x90;
}

ClockRead
clockReadBy(const Code &code, const Code &before, uint64_t pc)
{
    const auto is = [](const Code &bytes, std::string_view opcode) {
        return std::memcmp(bytes.data(), opcode.data(), opcode.size()) == 0;
    };
    if (is(code, "\x0f\x05"))
        return ClockRead::IfItsSystemCallDoes;
    // The dynamic loader times itself with a bare RDTSC in every program. Like
    // it, libraries and the vDSO lie here, but the vDSO has an LFENCE first.
    constexpr uint64_t libraries = 0x7000'0000'0000;
    const bool rdtsc =
        is(code, "\x0f\x31") && (pc < libraries || is(before, "\x0f\xae\xe8"));
    const bool rdtscp = is(code, "\x0f\x01\xf9");
    return rdtsc || rdtscp ? ClockRead::Yes : ClockRead::No;
}

bool
systemCallReadsClock(uint64_t number)
{
    // gettimeofday, getrusage, times, time and clock_gettime.
    constexpr std::array<uint64_t, 5> numbers = {96, 98, 100, 201, 228};
    return std::count(numbers.begin(), numbers.end(), number);
}

bool
registersOnly(const Code &code)
{
    const uint8_t *bytes = code.data() + (code[0] >> 4 == 4); // past REX
    const uint8_t opcode = bytes[0];
    const bool direct = bytes[1] >> 6 == 3;
    if (opcode < 0x40) // arithmetic, with a ModRM byte or on the accumulator
        return (opcode & 7) < 4 ? direct : (opcode & 7) < 6;
    switch (opcode) {
    case 0x8d: // LEA
        return !direct;
    case 0x63: // MOVSXD
    case 0x69: // IMUL
    case 0x6b:
    case 0x81: // arithmetic with an immediate
    case 0x83:
    case 0x84: // TEST
    case 0x85:
    case 0x89: // MOV
    case 0x8b:
    case 0xc1: // shifts
    case 0xd1:
    case 0xd3:
        return direct;
    default: // MOV of an immediate
        return opcode >> 3 == 0xb8 >> 3;
    }
}

} // namespace pccsim
