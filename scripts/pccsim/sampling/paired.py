"""The paired speedup, for programs that do not repeat instruction for instruction.

A run's time is its user code's with free translation, and the rest. The first part has most of the
variance, and a policy hardly changes it, so both runs are given their mean rate for it. But huge
pages also move lines among cache sets and DRAM rows, so if the windows show that the two rates
differ, each run keeps its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pccsim.results.run import Run
from pccsim.sampling.intervals import margin
from pccsim.schema.outcome import Translation

Strata = Sequence[Sequence[float]]


class PairedSpeedup(NamedTuple):
    value: float
    ci95: float


def _terms(own: Translation, of_free: float, of_other: float) -> Strata:
    """Each window's part in the error of a sum of the run's two parts, with these factors."""
    pairs = zip(own.free_residuals, own.other_residuals, strict=True)
    return [list(of_free * np.array(free) + of_other * np.array(other)) for free, other in pairs]


def _margin(ours: Strata, theirs: Strata, shared: int) -> float:
    """The first `shared` strata have their windows at the same places, so errors there cancel."""
    both = [list(np.add(a, b)) for a, b in zip(ours[:shared], theirs[:shared], strict=True)]
    return margin([*both, *ours[shared:], *theirs[shared:]])


def speedup(base: Run, other: Run) -> PairedSpeedup | None:
    """It is None unless the windows of both runs were timed twice."""
    ours, theirs = base.sampling, other.sampling
    if not (ours and theirs and (a := ours.translation) and (b := theirs.translation)):
        return None
    if ours == theirs:
        return PairedSpeedup(1, 0)
    shared = len(ours.starts or ()) if ours.starts == theirs.starts else 0
    noise = _margin(_terms(a, 1 / a.free_cycles, 0), _terms(b, -1 / b.free_cycles, 0), shared)
    mean = (a.free_rate + b.free_rate) / 2
    alike = abs(a.free_rate - b.free_rate) / mean <= noise
    free = [each.free_cycles * (mean / each.free_rate if alike else 1) for each in (a, b)]
    # A virtual machine's host adds cycles that no window times.
    above, below = (
        own + each.other_cycles + (getattr(run.totals, "host_cycles", None) or 0)
        for own, each, run in zip(free, (a, b), (base, other), strict=True)
    )
    # How the log of the speedup moves with that of each run's free rate.
    by_ours, by_theirs = free[0] / above, -free[1] / below
    if alike:
        by_ours = by_theirs = (by_ours + by_theirs) / 2
    first = _terms(a, by_ours / a.free_cycles, 1 / above)
    second = _terms(b, by_theirs / b.free_cycles, -1 / below)
    return PairedSpeedup(above / below, above / below * _margin(first, second, shared))
