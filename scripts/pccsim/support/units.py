"""Reads and writes sizes, counts and percentages, as users type them."""

import re
from decimal import Decimal

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
HUGE_PAGE = 2 * MIB
MILLION = 1_000_000
NUMBER = r"([0-9]{1,20}(?:\.[0-9]{1,9})?)"
_SIZE_UNITS = {"": 1, "k": KIB, "m": MIB, "g": GIB, "t": 1 << 40}
_COUNT_UNITS = {"": 1, "k": 1000, "M": MILLION, "G": 1000 * MILLION}


def parse_size(value: object) -> int:
    """Returns bytes. KB, MB and GB are powers of two, as in gem5 and the paper."""
    match = re.fullmatch(NUMBER + r" ?(?:([kmgt])i?)?b?", str(value).strip().lower())
    if not match:
        raise ValueError(f"{value!r} is not a size, such as 16MiB")
    return int(Decimal(match[1]) * _SIZE_UNITS[match[2] or ""])


def parse_count(value: object) -> int:
    match = re.fullmatch(NUMBER + "([kMG]?)", str(value).strip().replace("_", ""))
    if not match or (count := Decimal(match[1]) * _COUNT_UNITS[match[2]]) % 1:
        raise ValueError(f"{value!r} is not a count, such as 128 or 6M")
    return int(count)


def parts_per_million(share: str) -> int:
    match = re.fullmatch(NUMBER + " ?%", share.strip())
    if not match:
        raise ValueError(f"{share!r} is not a percentage, such as 90%")
    return round(Decimal(match[1]) * 10_000)


def format_size(size: int) -> str:
    """Writes a size exactly, in the largest unit that divides it."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit}{name}"
    return f"{size}B"


def amount_in_bytes(amount: str, footprint: int) -> int:
    if amount.endswith("%"):
        return footprint * parts_per_million(amount) // MILLION
    return parse_size(amount)
