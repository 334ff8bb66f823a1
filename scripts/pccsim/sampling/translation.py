"""Estimates what a run would save with free translation, from windows that were timed twice.

Both timings of a window start from one snapshot, so their difference holds none of the variance of
the program's own code. For user code it is then scaled by the TLB misses that QEMU counted in full.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pccsim.sampling.estimate import Estimator, Part
from pccsim.sampling.intervals import margin
from pccsim.sampling.walk_check import Counted
from pccsim.sampling.work import USER, Counts, Timed

# With fewer misses in the windows, what a miss costs is not known well enough to scale by.
_FEWEST_MISSES = 100

Cost = Callable[[Counts], float]


def nominal_cost(l2_latency: int, walk: float) -> Cost:
    """The cycles that some misses would take with no overlap. Only its proportions matter."""
    return lambda c: c["l1_misses"] * l2_latency + (c["walks"] + c["fetch_walks"]) * walk


def _scaled(
    saved: Part, windows: Sequence[Timed], counted: Counted, exact: Counts, cost: Cost
) -> Part:
    """A ratio estimate: `saved`, by the whole run's misses over those that the windows imply."""
    weights, costs, misses = np.zeros(len(windows)), np.zeros(len(windows)), 0
    for number, window in enumerate(windows):
        if window.work == USER.units:
            if not (cores := counted.get(window.start)):
                return saved
            weights[number] = window.weight
            costs[number] = sum(map(cost, cores)) / max(sum(c[USER.units] for c in cores), 1)
            misses += sum(core["l1_misses"] + core["fetch_walks"] for core in cores)
    weights /= weights.sum()
    if misses < _FEWEST_MISSES or not (implied := float(weights @ costs)):
        return saved
    scale = cost(exact) / exact[USER.units] / implied
    errors = saved.errors - saved.cycles * weights * (costs / implied - 1)
    return Part(scale * saved.cycles, scale * errors)


def estimate(timed: Estimator, counted: Counted, cost: Cost) -> tuple[int, int]:
    """Gives `translation_cycles`, and half the width of its interval."""
    free = Estimator([window.free for window in timed.windows if window.free], timed.course)
    (user, other), (free_user, free_other) = timed.parts(), free.parts()
    saved = _scaled(user - free_user, timed.windows, counted, timed.exact, cost)
    total = saved + other - free_other
    # Noise alone can put it below zero.
    return max(round(total.cycles), 0), round(margin(timed.strata(total.errors)))
