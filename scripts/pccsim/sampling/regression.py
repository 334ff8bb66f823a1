"""Corrects the rate of user code for windows that happened to miss more or less than the whole run.

QEMU counts misses both over the whole run and over each window's stretch of it. The windows show
what a miss costs, and so what their excess or lack of misses did to their mean. This is survey
sampling's regression estimator. Both counts are QEMU's, so gem5's need not agree with them.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pccsim.sampling.work import USER, Timed

Array = NDArray[np.float64]
COUNTS = ("walks", "l2_misses", "l3_misses", "walker_l2_misses", "walker_l3_misses")


@dataclass(frozen=True)
class Readings:
    """The counts that qemu-ext/handoff.cc took at the ends of the run and of each window."""

    instructions: Array
    counts: Array
    """A row for each reading, and a column for each of COUNTS."""
    window: int

    @classmethod
    def read(cls, file: Path, window: int) -> "Readings":
        rows = [json.loads(line) for line in file.read_text().splitlines()]
        table = np.array([[row[name] for name in (USER.units, *COUNTS)] for row in rows], float)
        return cls(table[:, 0], table[:, 1:], window)

    def _rates(self, first: int, last: int) -> Array:
        length = max(self.instructions[last] - self.instructions[first], 1)
        return np.array((self.counts[last] - self.counts[first]) / length)

    def excess(self, windows: Sequence[Timed]) -> Array:
        """A row for each window: its counts for an instruction, less those of the whole run."""
        ends = [(window.start, window.start + self.window) for window in windows]
        rows = np.searchsorted(self.instructions[:-1], ends)
        return np.array([self._rates(*pair) for pair in rows]) - self._rates(0, -1)


def _corrected_mean(values: Array, excess: Array) -> float:
    from scipy.optimize import nnls

    # Evenly spread windows already follow any slow drift, so the fit is to the differences between
    # neighbours. No miss makes a program faster, and saying so keeps a fit to few windows in bounds.
    costs, _ = nnls(np.diff(excess, axis=0), np.diff(values))
    return float(values.mean() - excess.mean(axis=0) @ costs)


def correct(errors: Array, excess: Array) -> tuple[float, Array]:
    """Takes each window's part in the error of a mean. Returns what to add, and the parts left.

    Those come from the jackknife, which leaves out each window in turn. They therefore include the
    error of the fit itself.
    """
    count = len(errors)
    values = errors * count
    without = np.array(
        [_corrected_mean(np.delete(values, n), np.delete(excess, n, axis=0)) for n in range(count)]
    )
    parts = (without.mean() - without) * (count - 1) / count
    return _corrected_mean(values, excess) - values.mean(), parts + errors.mean()
