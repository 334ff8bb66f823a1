"""Finds what a unit of each kind of work costs, from windows that were placed by different kinds.

A window that was placed in one kind of work also meets others: a stretch of page faults has both
user and kernel instructions. Such a stretch could have been chosen for either, so its weight is one
over the sum of those chances. This is multiple importance sampling, with the balance heuristic.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from pccsim.sampling.work import KINDS, USER, Counts, Timed, all_work

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Rates:
    """Each has a column for each kind of work."""

    mean: Array
    """It is 0 for a kind that no window met."""
    met: NDArray[np.bool_]
    errors: Array
    """A row for each window: its part in the error of the mean."""


class Observations:
    """What each of the `cores` or `workloads` did in each window."""

    def __init__(self, windows: Sequence[Timed], part: str, exact: Counts) -> None:
        self._windows = windows
        placed = Counter(window.work for window in windows)
        weight_of: defaultdict[str, float] = defaultdict(float)
        for window in windows:
            weight_of[window.work] += window.weight
        chance = np.array([placed[kind.units] / max(exact[kind.units], 1) for kind in KINDS])
        self._rows: list[tuple[int, str, Counts]] = []
        weights, length = [], max(1, *(window.counts.get(window.work, 0) for window in windows))
        for number, window in enumerate(windows):
            parts = {k: own for k, own in getattr(window, part).items() if own.get(window.work)}
            # A window that was cut short counts for less.
            filled = min(sum(map(all_work, parts.values())) / length, 1)
            relative = window.weight * placed[window.work] / (weight_of[window.work] or 1)
            # Between windows, all cores run user code at much the same speed. So the chance that
            # one of them placed the window goes by its time there, and not by its instructions.
            size = USER.cycles if window.work == USER.units else itemgetter(window.work)
            for key, own in parts.items():
                weights.append(relative * filled * size(own) / (size(window.counts) or 1))
                self._rows.append((number, key, own))
        shape = (len(self._rows), len(KINDS))
        self._units = np.reshape([c.get(k.units, 0) for *_, c in self._rows for k in KINDS], shape)
        self._cycles = np.reshape([k.cycles(c) for *_, c in self._rows for k in KINDS], shape)
        self._weights = np.array(weights) / (self._units @ chance)

    def _rates(self, amounts: Array, key: str | None = None) -> Rates:
        weights = (self._weights * [key in (None, own) for _, own, _ in self._rows])[:, None]
        units = (weights * self._units).sum(axis=0)
        met = units > 0
        units[~met] = 1
        mean = (weights * amounts).sum(axis=0) / units * met
        errors = np.zeros((len(self._windows), len(KINDS)))
        terms = weights * (amounts - mean * self._units) / units * met
        np.add.at(errors, np.array([number for number, *_ in self._rows], int), terms)
        return Rates(mean, met, errors)

    def cycles(self, key: str | None = None) -> Rates:
        """Cycles for each unit of work, of one core or owner or else of all."""
        return self._rates(self._cycles.astype(float), key)

    def other(self, name: str) -> Array:
        """The same for a counter that is not kept by kind. The kinds share it by their cycles."""
        among = [not name.endswith("_ops") or name == f"{kind.account}_ops" for kind in KINDS]
        amounts = self._cycles * np.array(among, float)
        for row, (number, _, own) in zip(amounts, self._rows, strict=True):
            # Memory traffic is not counted by core either.
            whole = own if name in own else self._windows[number].counts
            busy = sum(kind.cycles(whole) for kind, its in zip(KINDS, among, strict=True) if its)
            row *= whole.get(name, 0) / max(busy, 1)
        return self._rates(amounts).mean
