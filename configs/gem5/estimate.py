"""Estimates totals for the region of interest (ROI) from the parts of it that ran in detail.

The ROI has two strata: the time in which a policy's round is running, and all the rest. Each is
scaled up by the ratio of its whole size to its measured size. This needs nothing of gem5.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from statistics import NormalDist

FEWEST_WINDOWS = 10
Counts = Counter[str]


def policy_ops(counts: Counts) -> int:
    return counts["policy_ops"] + counts["scan_ops"]


def _t_quantile(freedom: int) -> float:
    """Student's t for a 95% interval, by a series that is within 0.1% from 9 degrees on."""
    z = NormalDist().inv_cdf(0.975)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


class Stratum:
    def __init__(self, samples: Sequence[Counts], sizes: Sequence[int], whole: int) -> None:
        self._samples, self._sizes, self._whole = samples, sizes, whole
        self._measured = sum(sizes)

    def total(self, name: str) -> float:
        if not self._measured:
            return 0
        return sum(sample[name] for sample in self._samples) * self._whole / self._measured

    def variance(self, name: str) -> float:
        """The variance of total(), from differences between samples that are adjacent in time."""
        count = len(self._samples)
        if count < 2 or not 0 < self._measured < self._whole:
            return 0
        ratio = self.total(name) / self._whole
        pairs = zip(self._samples, self._sizes, strict=True)
        residuals = [sample[name] - ratio * size for sample, size in pairs]
        spread = sum((a - b) ** 2 for a, b in pairwise(residuals)) / (2 * (count - 1))
        unmeasured = 1 - self._measured / self._whole
        return (self._whole / self._measured) ** 2 * count * spread * unmeasured


def _kernel_cycles(windows: Sequence[Counts], kernel_ops: int) -> float:
    """Scales the kernel's cycles by its exact micro-ops, since it runs in rare bursts.

    If no window saw kernel code, a kernel micro-op is taken to cost as much as a user one.
    """
    account = "kernel" if any(window["kernel_ops"] for window in windows) else "user"
    sizes = [window[f"{account}_ops"] for window in windows]
    return Stratum(windows, sizes, kernel_ops).total(f"{account}_cycles")


def estimate(
    windows: Sequence[Counts], outside: Counts, rounds: Sequence[Counts], ops: int, cores: int
) -> tuple[dict[str, int], int]:
    """Returns the timed counters' totals, and the half width of the 95% interval of `cycles`.

    `outside` counts all that ran outside rounds, and `ops` is the policy's within them.
    """
    ordinary = Stratum(windows, [each["instructions"] for each in windows], outside["instructions"])
    policy = Stratum(rounds, [policy_ops(each) for each in rounds], ops)
    timed = [name for name in windows[0] if name.endswith(("cycles", "_requests", "_writebacks"))]
    totals = {name: ordinary.total(name) + policy.total(name) for name in timed}
    missed = _kernel_cycles(windows, outside["kernel_ops"]) - ordinary.total("kernel_cycles")
    totals["kernel_cycles"] += missed
    totals["cycles"] += missed / cores
    error = sqrt(ordinary.variance("cycles") + policy.variance("cycles"))
    half_width = round(_t_quantile(len(windows) - 1) * error)
    return {name: round(total) for name, total in totals.items()}, half_width
