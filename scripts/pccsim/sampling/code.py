"""Finds what each piece of code costs, and charges it for as often as it ran in the whole ROI.

Most of the noise among windows comes from which code they happen to meet. That is counted exactly,
so the windows need only give each piece's rate. This is post-stratification, and its errors come
from the jackknife. model/sim/code_profile.hh says what a piece is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pccsim.sampling.rates import Array, Observations
from pccsim.sampling.work import KINDS

Profile = NDArray[np.void]
Indices = NDArray[np.int64]
_FIELDS = ("core", "workload", "program", "kind", "piece", "pc", "units", "cycles")
ROW = np.dtype([(name, "u8") for name in _FIELDS])
IS_USERS = np.array([kind.account == "user" for kind in KINDS])

# Code that the windows met for so many units has its own rate and a wider group's in equal parts.
_HALF_KNOWN = 100
# A class holds the pieces of one kind of work whose counts are within this factor.
_CLASS_WIDTH = 16
# Threads spin more on gem5 than on QEMU. A piece is a spin loop, and says nothing of its class, if
# at least so many windows met it, so many times more often than its count would lead one to expect.
_SPIN_WINDOWS, _SPIN_EXCESS = 3, 10


def read(file: Path) -> Profile:
    return np.fromfile(file, ROW)


def profile(rows: Iterable[Sequence[int]]) -> Profile:
    return np.array(list(map(tuple, rows)), ROW)


def _column(rows: Profile, name: str) -> Indices:
    return rows[name].astype(np.int64)


def _keys(rows: Profile) -> Indices:
    """Workloads that share code may use it on unlike data, so each has its own rate for it."""
    return _column(rows, "piece") << 16 | _column(rows, "workload") << 3 | _column(rows, "kind")


def _ratio(above: NDArray[Any], below: NDArray[Any], otherwise: Array | float) -> Array:
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)


@dataclass(frozen=True)
class Charged:
    """The cycles of each of some groups of the ROI's work."""

    cycles: Array
    errors: Array
    """A row for each window: its part in the error of each."""


class CodeRates:
    def __init__(self, seen: Observations, exact: Profile, work: Array) -> None:
        """`work` has each core's count of each kind, which the profile's are scaled to."""
        self.exact, self._windows = exact, len(seen.windows)
        cell = _column(exact, "core") * len(KINDS) + _column(exact, "kind")
        counted = np.bincount(cell, exact["units"], work.size)
        self._cell, self._units = cell, exact["units"] * _ratio(work.ravel(), counted, 0)[cell]

        parts = [profile(window.code) for window in seen.windows]
        met, window = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        weight = seen.weights(len(work))[window, _column(met, "core")]
        self._met, self._window, self._weight = (each[weight > 0] for each in (met, window, weight))

        keys = np.concatenate([_keys(exact), _keys(self._met)])
        distinct, piece = np.unique(keys, return_inverse=True)
        self._piece, self._met_piece = piece[: len(exact)], piece[len(exact) :]
        self._kind = distinct & len(KINDS) - 1
        self._total = np.bincount(self._piece, self._units, len(distinct))
        size = np.log(np.maximum(self._total, 1)) // np.log(_CLASS_WIDTH)
        self._class = size.astype(np.int64) * len(KINDS) + self._kind

        sums = self._sums(np.ones(len(self._met), bool))
        self._ordinary = ~self._spins(sums[1])
        self.met_spins = not self._ordinary.all()
        self.kinds_met = np.bincount(self._kind, sums[0], len(KINDS)) > 0
        self._rates = self._fit(sums)
        self._changes = np.array(
            [
                self._rates - self._fit(sums - self._sums(self._window == n))
                for n in range(len(parts))
            ],
            np.float32,
        )

    def _sums(self, chosen: NDArray[np.bool_]) -> Array:
        """For each piece, the units in those rows, and their weighted units and cycles."""
        rows, weight, piece = self._met[chosen], self._weight[chosen], self._met_piece[chosen]
        columns = rows["units"], weight * rows["units"], weight * rows["cycles"]
        return np.array([np.bincount(piece, each, len(self._kind)) for each in columns])

    def _spins(self, weighted: Array) -> NDArray[np.bool_]:
        pairs = np.unique(self._met_piece * self._windows + self._window)
        windows = np.bincount(pairs // self._windows, minlength=len(self._kind))
        scale = _ratio(np.bincount(self._kind, self._total), np.bincount(self._kind, weighted), 0)
        excess = weighted * scale[self._kind] > _SPIN_EXCESS * self._total
        return np.asarray(excess & (windows >= _SPIN_WINDOWS))

    def _fit(self, sums: Array) -> Array:
        """Each piece's rate. It leans on its class's, its kind's and then user code's."""
        sums = sums * (sums[0] > 0)
        ordinary = sums * self._ordinary
        _, units, cycles = ordinary[:, self._kind == 0].sum(axis=1)
        rates = _ratio(cycles, units, 0)
        groups = (
            np.array([np.bincount(group, each)[group] for each in ordinary])
            for group in (self._kind, self._class)
        )
        for met, units, cycles in (*groups, sums):
            known = met / (met + _HALF_KNOWN)
            rates = known * _ratio(cycles, units, 0) + (1 - known) * rates
        return rates

    def _charged(self, group: Indices, count: int, units: Array) -> Charged:
        from scipy.sparse import csr_array

        table = csr_array((units, (group, self._piece)), (count, len(self._kind)))
        return Charged(table @ self._rates, (table @ self._changes.T).T)

    def by_core_and_kind(self, cores: int) -> Charged:
        flat = self._charged(self._cell, cores * len(KINDS), self._units)
        shape = cores, len(KINDS)
        return Charged(flat.cycles.reshape(shape), flat.errors.reshape(-1, *shape))

    def users_by(self, column: str, factors: Array) -> Charged:
        """The user cycles of each workload or program. `factors` scale each core and kind."""
        group, kind = _column(self.exact, column), _column(self.exact, "kind")
        units = self._units * factors.ravel()[self._cell] * IS_USERS[kind]
        return self._charged(group, group.max() + 1, units)

    def factor_of(self, core: int) -> Charged:
        """How much slower a core ran user code than all of the cores ran the same code."""
        own = (self._met["core"] == core) & (self._met["kind"] == 0)
        own &= self._ordinary[self._met_piece]
        rows, weight, window = self._met[own], self._weight[own], self._window[own]
        taken, expected = (
            np.bincount(window, weight * cycles, self._windows)
            for cycles in (rows["cycles"], rows["units"] * self._rates[self._met_piece[own]])
        )
        factor = _ratio(taken.sum(), expected.sum(), 1)
        return Charged(factor, _ratio(taken - factor * expected, expected.sum(), 0))

    def of_rows(self) -> Array:
        """The cycles for a unit of each row of the exact profile."""
        return self._rates[self._piece]

    def windows_with(self, workload: int) -> int:
        return len(np.unique(self._window[self._met["workload"] == workload]))
