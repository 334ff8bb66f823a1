"""Totals for a whole region from the parts of it that ran in detail. Needs nothing of gem5.

A region has two strata: the time in which a policy's round is running, and all the rest.
Each is scaled up by the ratio of its whole size to its measured size.
"""

from collections import Counter
from collections.abc import Sequence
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
        """Of total(), as a ratio estimate from a finite population."""
        count = len(self._samples)
        if count < 2 or self._measured >= self._whole:
            return 0
        ratio = self.total(name) / self._whole
        pairs = zip(self._samples, self._sizes, strict=True)
        spread = sum((sample[name] - ratio * size) ** 2 for sample, size in pairs) / (count - 1)
        unmeasured = 1 - self._measured / self._whole
        return (self._whole / self._measured) ** 2 * count * spread * unmeasured


def estimate(
    windows: Sequence[Counts], instructions: int, rounds: Sequence[Counts], ops: int
) -> tuple[dict[str, int], int]:
    """The timed counters' totals, and the half width of the 95% interval of `cycles`.

    `instructions` are the user's outside rounds, and `ops` the policy's within them.
    """
    strata = (
        Stratum(windows, [window["instructions"] for window in windows], instructions),
        Stratum(rounds, [policy_ops(each) for each in rounds], ops),
    )
    timed = [name for name in windows[0] if name.endswith(("cycles", "_requests", "_writebacks"))]
    totals = {name: round(sum(stratum.total(name) for stratum in strata)) for name in timed}
    error = sqrt(sum(stratum.variance("cycles") for stratum in strata))
    return totals, round(_t_quantile(len(windows) - 1) * error)
