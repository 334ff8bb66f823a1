"""Places the windows of every kind of work but user instructions.

How much of each there will be is not known until the run ends. So QEMU takes a snapshot at a random
place in each of a series of ever longer periods, and some of those are then timed.
"""

import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil

from pccsim.config.settings import Config
from pccsim.engines.snapshots import Point, Snapshot
from pccsim.sampling.points import Ladder, Window, doublings, spread, thinned
from pccsim.sampling.work import KINDS, Counts, all_work

# A kind of work gets windows of its own once it is this share of all work.
_NOTABLE = 0.001
_FEWEST_WINDOWS = 4
_SHORTEST_PERIOD = 5000
_MOST_WORK = 1 << 50


class OtherWork:
    def __init__(self, config: Config, surveyed: int, user_windows: int) -> None:
        """`surveyed` is all the work under base, and `user_windows` is before any doubling."""
        self._random = random.Random(f"{config.seed} other work")
        self._most, self._doublings = user_windows, doublings(config)
        shortest = max(surveyed * _NOTABLE / _FEWEST_WINDOWS, _SHORTEST_PERIOD)
        self._edges = [1]
        while (edge := self._edges[-1]) < _MOST_WORK:
            period = min(edge / 2, (surveyed + edge) / (2 * user_windows)) / (1 << self._doublings)
            self._edges.append(edge + ceil(max(period, shortest)))
        self._points = {
            kind.units: [self._random.randrange(*period) for period in pairwise(self._edges)]
            for kind in KINDS[1:]
        }

    def points(self) -> list[Point]:
        return [(work, point) for work, points in self._points.items() for point in points]

    def _windows(
        self, work: str, targets: Sequence[int], at: Mapping[Point, Snapshot]
    ) -> list[Window]:
        """Each is weighted by how many of the evenly spread targets fall in its period."""
        taken = [point for point in self._points[work] if (work, point) in at]
        periods = (bisect_right(self._edges, target) - 1 for target in targets)
        # The last period may have ended before its point.
        weights = Counter(taken[min(period, len(taken) - 1)] for period in periods if taken)
        return [Window(at[work, point], work, point, weight) for point, weight in weights.items()]

    def ladders(self, exact: Counts, at: Mapping[Point, Snapshot]) -> dict[str, Ladder]:
        found = {}
        for work in self._points:
            if (share := exact[work] / all_work(exact)) >= _NOTABLE:
                count = min(max(ceil(2 * self._most * share), _FEWEST_WINDOWS), self._most)
                targets = spread([(1, exact[work])], count << self._doublings, self._random)
                sets = thinned(targets, self._doublings, self._random)
                found[work] = [self._windows(work, each, at) for each in sets]
        return found
