"""Says what the guest's CPUID instruction answers. Both engines look their answers up here.

A program sees the machine's own processor. The kernel sees the same features and caches, but
another vendor, since for Intel or AMD it would use registers that neither engine has.
"""

from collections.abc import Iterator
from struct import unpack

from pccsim.config.machine import LINE_BYTES, Cache, Machine
from pccsim.support.units import KIB

KERNELS_PROCESSOR = "HygonGenuine", 15, 5
"""Its vendor, family and model."""
_VENDORS = {"intel": "GenuineIntel", "amd": "AuthenticAMD"}
_EXTENDED, _ANY_SUBLEAF = 0x8000_0000, 0xFFFF_FFFF
_BASIC, _STRUCTURED, _AMDS, _XSAVE = range(4)
# By QEMU's name: the first level that has the feature, which of the words above holds it, and its
# bit. Those words are ECX of leaf 1, EBX of leaf 7, ECX of leaf 0x80000001 and EAX of leaf 13.1.
_FEATURES = {
    "erms": (1, _STRUCTURED, 9),
    "clflushopt": (1, _STRUCTURED, 23),
    "clwb": (1, _STRUCTURED, 24),
    "lahf_lm": (1, _AMDS, 0),
    "pni": (2, _BASIC, 0),
    "ssse3": (2, _BASIC, 9),
    "cx16": (2, _BASIC, 13),
    "sse4.1": (2, _BASIC, 19),
    "sse4.2": (2, _BASIC, 20),
    "popcnt": (2, _BASIC, 23),
    "pclmulqdq": (3, _BASIC, 1),
    "fma": (3, _BASIC, 12),
    "movbe": (3, _BASIC, 22),
    "aes": (3, _BASIC, 25),
    "xsave": (3, _BASIC, 26),
    "avx": (3, _BASIC, 28),
    "f16c": (3, _BASIC, 29),
    "bmi1": (3, _STRUCTURED, 3),
    "avx2": (3, _STRUCTURED, 5),
    "bmi2": (3, _STRUCTURED, 8),
    "abm": (3, _AMDS, 5),
    "xsaveopt": (3, _XSAVE, 0),
}
_OSXSAVE = 1 << 27
# EDX of leaf 1, which ends with SSE2, and of leaf 0x80000001, in which AMD repeats some of it.
_BASELINE, _LONG_MODE, _REPEATED_BY_AMD = 0x078B_FBFD, 0x2C10_0800, 0x0183_F3FD
# The associativities that AMD's leaf 0x80000006 has a code for.
_WAY_CODES = {1: 1, 2: 2, 4: 4, 8: 6, 16: 8, 32: 10, 48: 11, 64: 12}

Row = tuple[int, int, int, int, int, int]
"""A leaf and a subleaf, and then EAX, EBX, ECX and EDX."""


def features(level: int) -> dict[str, bool]:
    """Whether a level of x86-64 has each feature that some level has."""
    return {name: first <= level for name, (first, _, _) in _FEATURES.items()}


def _word(level: int, which: int) -> int:
    return sum(
        1 << bit for first, word, bit in _FEATURES.values() if word == which and first <= level
    )


def _leaf(number: int, eax: int = 0, ebx: int = 0, ecx: int = 0, edx: int = 0) -> Row:
    return number, _ANY_SUBLEAF, eax, ebx, ecx, edx


def _signature(family: int, model: int) -> int:
    low = min(family, 15)
    return (family - low) << 20 | model >> 4 << 16 | low << 8 | (model & 15) << 4 | 1


def _cache_rows(machine: Machine, leaf: int) -> Iterator[Row]:
    """Intel's leaf 4 and AMD's leaf 0x8000001d have one layout."""
    caches, on_socket = machine.cache, len(machine.cores_by_socket[0])
    data, instructions, both = 1, 2, 3
    described = (caches.l1d, data, 1), (caches.l1i, instructions, 1), (caches.l2, both, 2)
    for index, (cache, kind, level) in enumerate((*described, (caches.l3, both, 3))):
        sharers = on_socket if level == 3 else 1
        eax = (on_socket - 1 if leaf == 4 else 0) << 26 | sharers - 1 << 14 | 1 << 8
        sets = cache.size // cache.ways // LINE_BYTES
        yield (
            leaf,
            index,
            eax | level << 5 | kind,
            cache.ways - 1 << 22 | LINE_BYTES - 1,
            sets - 1,
            0,
        )


def _older_cache_rows(machine: Machine) -> Iterator[Row]:
    """AMD's first description of caches, whose fields are narrow. Every vendor gets it."""

    def first(cache: Cache) -> int:
        return min(cache.size // KIB, 255) << 24 | cache.ways << 16 | 1 << 8 | LINE_BYTES

    def outer(cache: Cache, unit: int, shift: int) -> int:
        size = min(max(cache.size // unit, 1), (1 << 32 - shift) - 1)
        code = max(code for ways, code in _WAY_CODES.items() if ways <= cache.ways)
        return size << shift | code << 12 | 1 << 8 | LINE_BYTES

    caches = machine.cache
    yield _leaf(_EXTENDED + 5, ecx=first(caches.l1d), edx=first(caches.l1i))
    yield _leaf(_EXTENDED + 6, ecx=outer(caches.l2, KIB, 16), edx=outer(caches.l3, 512 * KIB, 18))


def _rows(machine: Machine, vendor: str, family: int, model: int) -> Iterator[Row]:
    level, intel = machine.level, vendor == _VENDORS["intel"]
    ebx, edx, ecx = unpack("<3I", vendor.encode())
    signature = _signature(family, model)
    yield _leaf(0, 13, ebx, ecx, edx)
    basic = _word(level, _BASIC) | _OSXSAVE * (level >= 3)
    yield _leaf(1, signature, LINE_BYTES // 8 << 8, basic, _BASELINE)
    yield 7, 0, 0, _word(level, _STRUCTURED), 0, 0
    if level >= 3:
        # The area of XSAVE holds x87, SSE and, in 256 bytes at 576, the upper halves of YMM.
        yield 13, 0, 0b111, 832, 832, 0
        yield 13, 1, _word(level, _XSAVE), 0, 0, 0
        yield 13, 2, 256, 576, 0, 0

    if intel:
        yield _leaf(2, 0xFF01)  # which says to use leaf 4
        yield _leaf(_EXTENDED, _EXTENDED + 8)
        yield _leaf(_EXTENDED + 1, ecx=_word(level, _AMDS), edx=_LONG_MODE)
    else:
        yield _leaf(_EXTENDED, _EXTENDED + 0x1D, ebx, ecx, edx)
        yield _leaf(_EXTENDED + 1, signature, 0, _word(level, _AMDS), _LONG_MODE | _REPEATED_BY_AMD)
    yield from _cache_rows(machine, 4 if intel else _EXTENDED + 0x1D)
    yield from _older_cache_rows(machine)
    name = unpack("<12I", f"pccsim x86-64-{machine.isa}".encode().ljust(48, b"\0"))
    yield from (_leaf(_EXTENDED + 2 + i, *name[4 * i : 4 * i + 4]) for i in range(3))
    yield _leaf(
        _EXTENDED + 8, 48 << 8 | 40, ecx=0 if intel else len(machine.cores_by_socket[0]) - 1
    )


def table(machine: Machine) -> list[int]:
    """As model/sim/cpuid.hh reads it."""
    own = _VENDORS[machine.cpuid.vendor], machine.cpuid.family, machine.cpuid.model
    return [
        word
        for user, processor in enumerate((KERNELS_PROCESSOR, own))
        for row in _rows(machine, *processor)
        for word in (user, *row)
    ]
