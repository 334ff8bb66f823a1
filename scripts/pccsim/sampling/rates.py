"""Weights windows that were placed by different kinds of work, and scales up what they counted.

A window that was placed in one kind of work also meets others: a stretch of page faults has both
user and kernel instructions. Such a stretch could have been chosen for either, so its weight is one
over the sum of those chances. This is multiple importance sampling, with the balance heuristic.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from pccsim.sampling.work import KINDS, USER, Counts, Timed, all_work

Array = NDArray[np.float64]


class Observations:
    """What each core did in each window."""

    def __init__(self, windows: Sequence[Timed], exact: Counts) -> None:
        self.windows = windows
        placed = Counter(window.work for window in windows)
        weight_of: defaultdict[str, float] = defaultdict(float)
        for window in windows:
            weight_of[window.work] += window.weight
        chance = np.array([placed[kind.units] / max(exact[kind.units], 1) for kind in KINDS])
        self._rows: list[tuple[int, str, Counts]] = []
        weights, length = [], max(1, *(window.counts.get(window.work, 0) for window in windows))
        for number, window in enumerate(windows):
            parts = {k: own for k, own in window.cores.items() if own.get(window.work)}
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

    def weights(self, cores: int) -> Array:
        """A row for each window, and a column for each core."""
        table = np.zeros((len(self.windows), cores))
        for (number, core, _), weight in zip(self._rows, self._weights, strict=True):
            table[number, int(core)] = weight
        return table

    def total(self, name: str, units: Array, cycles: Array) -> float:
        """Scales a counter up to so many units and cycles of each kind of work.

        Micro-ops go with the units. Other events go with the cycles, which a thread that spins
        in the windows does not dilute as it does the instructions.
        """
        among = [not name.endswith("_ops") or name == f"{kind.account}_ops" for kind in KINDS]
        amounts = self._cycles * np.array(among, float)
        for row, (number, _, own) in zip(amounts, self._rows, strict=True):
            # Memory traffic is not counted by core either.
            whole = own if name in own else self.windows[number].counts
            busy = sum(kind.cycles(whole) for kind, its in zip(KINDS, among, strict=True) if its)
            row *= whole.get(name, 0) / max(busy, 1)
        seen, everything = (self._units, units) if name.endswith("_ops") else (self._cycles, cycles)
        return float(
            self._weights @ amounts / np.maximum(self._weights @ seen, 1e-300) @ everything
        )
