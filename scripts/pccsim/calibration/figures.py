"""Reads each figure from the probe's curves. docs/your-computer.md has the experiments."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from statistics import median

from pccsim.calibration.timings import Curve, Timings
from pccsim.config.machine import LINE_BYTES
from pccsim.support.units import KIB

Figure = Callable[[Timings], float]

_PARTS = 3
LEAST_ROUNDS = 4 * _PARTS
# These rings fit in any L1 cache. The pages of the second kind fit in the L2 TLB, and not the L1.
_SHORT_RINGS, _L2_TLB_RINGS = (16, 128), (192, 320)
# Sweeps of this size empty any L1 cache, and no L2.
_L2_SWEEPS = 96 * KIB, 160 * KIB
# The lines that the probe itself reads around a sweep.
_OWN_BYTES = 96 * LINE_BYTES
# A level is full once this share of loads miss it. Few caches are LRU, so some always hit.
_MISSING = 0.4
# Loads that take so many cycles more than a hit in the L2 TLB have begun to miss it.
_WALKING = 8


class UnmeasuredError(Exception):
    """Its message says why a figure cannot be had."""


def steady(figure: Figure, timings: Timings, tolerance: float) -> float:
    """The figure from all the rounds, provided that each third of them gives nearly the same."""
    if timings.rounds < LEAST_ROUNDS:
        raise UnmeasuredError(f"only {timings.rounds} of the {LEAST_ROUNDS} rounds needed were run")
    whole = figure(timings)
    if whole <= 0:
        raise UnmeasuredError("it is too noisy")
    parts = [figure(part) for part in timings.split(_PARTS)]
    if (error := max(abs(part / whole - 1) for part in parts)) > tolerance:
        raise UnmeasuredError(f"it is too noisy, and varied by {error:.0%}")
    return whole


def _plateau(curve: Curve, first: float, last: float) -> float:
    times = [time for point, time in curve.items() if first <= point <= last]
    if not times:
        raise UnmeasuredError("the timings show no such level")
    return median(times)


def _rising(curve: Curve) -> Curve:
    """A larger set is never quicker, so a point that is above a later one was disturbed."""
    least = list(accumulate(reversed(curve.values()), min))
    return dict(zip(curve, reversed(least), strict=True))


def _crossing(curve: Curve, time: float) -> float:
    for (left, low), (right, high) in pairwise(_rising(curve).items()):
        if low < time <= high:
            return left + (right - left) * (time - low) / (high - low)
    raise UnmeasuredError("the timings show no step for it")


def _step(curve: Curve, hit: float, miss: float) -> float:
    """The point at which loads that took `hit` cycles are turning into ones that take `miss`."""
    if miss < hit + 2:
        raise UnmeasuredError("the timings show no step for it")
    return _crossing(curve, hit + _MISSING * (miss - hit))


def l1_cycles(timings: Timings) -> float:
    return _plateau(timings.curve("packed"), *_SHORT_RINGS)


def _translation(timings: Timings) -> Curve:
    """What a load takes more when each line has a page of its own."""
    packed = _rising(timings.curve("packed"))
    return {pages: time - packed[pages] for pages, time in timings.curve("spread").items()}


def l2_tlb_cycles(timings: Timings) -> float:
    return _plateau(_translation(timings), *_L2_TLB_RINGS)


def l1_tlb_entries(timings: Timings) -> float:
    return _step(_translation(timings), 0, l2_tlb_cycles(timings))


def l2_tlb_entries(timings: Timings) -> float:
    curve, hit = _rising(_translation(timings)), l2_tlb_cycles(timings)
    # A hashed index makes some sets overflow early, so a walk's time is read well past the first.
    walking = _crossing(curve, hit + _WALKING)
    return _step(curve, hit, _plateau(curve, 1.5 * walking, 2.5 * walking))


def _reuse(timings: Timings) -> Curve:
    """The load-to-use time of a line, by the bytes that have been read since its last use."""
    hit = l1_cycles(timings)
    return {size + _OWN_BYTES: hit + more for size, more in timings.curve("reuse").items()}


def l2_cycles(timings: Timings) -> float:
    return _plateau(_reuse(timings), *_L2_SWEEPS)


def _dram_cycles(timings: Timings) -> float:
    return l1_cycles(timings) + timings.curve("flushed")[0]


def l3_cycles(timings: Timings) -> float:
    curve = _rising(_reuse(timings))
    # The L2 begins to miss at about its size, and keeps some lines until several times that.
    leaving = _crossing(curve, 1.75 * l2_cycles(timings))
    cycles = _plateau(curve, 4 * leaving, 6 * leaving)
    if cycles > 0.6 * _dram_cycles(timings):
        raise UnmeasuredError("lines that left the L2 came from DRAM")
    return cycles


def l1_bytes(timings: Timings) -> float:
    return _step(_reuse(timings), l1_cycles(timings), l2_cycles(timings))


def l2_bytes(timings: Timings) -> float:
    return _step(_reuse(timings), l2_cycles(timings), l3_cycles(timings))


def l3_bytes(timings: Timings) -> float:
    return _step(_reuse(timings), l3_cycles(timings), _dram_cycles(timings))


def dram_ns(timings: Timings) -> float:
    return timings.curve("flushed", ns=True)[0] + l1_cycles(timings) * 1000 / timings.mhz()


def misses_in_flight(timings: Timings) -> float:
    """By Little's law."""
    return dram_ns(timings) / timings.curve("independent", ns=True)[0]


def stream_bytes_per_ns(timings: Timings) -> float:
    return LINE_BYTES / timings.curve("stream", ns=True)[0]


def streamed_lines(timings: Timings) -> float:
    """How many lines a stream brings in the time of one load from DRAM."""
    return dram_ns(timings) * stream_bytes_per_ns(timings) / LINE_BYTES


def _missing_share(timings: Timings, experiment: str) -> float:
    """The share of the probe's blocks of huge pages in which an experiment misses the L1 TLB."""
    blocks = timings.curve(experiment).values()
    if not blocks:
        raise UnmeasuredError(
            "Linux gave no transparent huge pages; see /sys/kernel/mm/transparent_hugepage/enabled"
        )
    # Without a step for 4KB pages there would be none to see here.
    l1_tlb_entries(timings)
    missing = l1_cycles(timings) + l2_tlb_cycles(timings) / 2
    return sum(cycles > missing for cycles in blocks) / len(blocks)


def split_share(timings: Timings) -> float:
    return _missing_share(timings, "huge")


def pages_in_an_entry(timings: Timings) -> float:
    """How many adjacent 4KB pieces of a huge page one entry covers. More than 4 count as 4."""
    return 1 if _missing_share(timings, "adjacent") >= 0.5 else 4


def host_page_kilobytes(timings: Timings) -> float:
    return 4 if split_share(timings) >= 0.5 else 2048
