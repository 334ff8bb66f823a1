"""Estimates what a run would save with free translation, from windows that were timed twice.

Both timings of a window start from one snapshot, so their difference holds none of the variance of
the program's own code. For user code it is then scaled by the TLB misses that QEMU counted in full.
"""

from collections.abc import Callable

import numpy as np

from pccsim.sampling.estimate import Estimator, Part
from pccsim.sampling.intervals import margin
from pccsim.sampling.walk_check import Counted
from pccsim.sampling.work import USER, Counts

# With fewer misses in the windows, what a miss costs is not known well enough to scale by.
_FEWEST_MISSES = 100

Cost = Callable[[Counts], float]


def nominal_cost(l2_latency: int, walk: float) -> Cost:
    """The cycles that some misses would take with no overlap. Only its proportions matter."""
    return lambda c: c["l1_misses"] * l2_latency + (c["walks"] + c["fetch_walks"]) * walk


def _rate(counts: Counts) -> float:
    return USER.cycles(counts) / max(counts.get(USER.units, 0), 1)


def _by_misses(timed: Estimator, counted: Counted, cost: Cost) -> Part | None:
    """A ratio estimate for user code: what a miss cost in the windows, by all the misses."""
    saved, costs, misses = np.zeros(len(timed.windows)), np.zeros(len(timed.windows)), 0
    for number, window in enumerate(timed.windows):
        if window.work == USER.units and window.free:
            if not (cores := counted.get(window.start)):
                continue
            saved[number] = window.weight * (_rate(window.counts) - _rate(window.free.counts))
            ran = max(sum(core[USER.units] for core in cores), 1)
            costs[number] = window.weight * sum(map(cost, cores)) / ran
            misses += sum(core["l1_misses"] + core["fetch_walks"] for core in cores)
    # A spinning thread's instructions would dilute the windows' rates.
    if misses < _FEWEST_MISSES or not costs.any() or timed.code.met_spins:
        return None
    scale = cost(timed.exact) * timed.users_on_path() / costs.sum()
    return Part(scale * saved.sum(), scale * (saved - costs * saved.sum() / costs.sum()))


def estimate(timed: Estimator, counted: Counted, cost: Cost) -> tuple[int, int]:
    """Gives `translation_cycles`, and half the width of its interval."""
    free = Estimator([window.free for window in timed.windows if window.free], timed.course)
    (user, other), (free_user, free_other) = timed.parts(), free.parts()
    saved = _by_misses(timed, counted, cost) or user - free_user
    total = saved + other - free_other
    # Noise alone can put it below zero.
    return max(round(total.cycles), 0), round(margin(timed.strata(total.errors)))
