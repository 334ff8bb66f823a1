"""Chooses where the windows fall. Those of user code are the same under every policy."""

import random
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from pathlib import Path

from pccsim.config.settings import MAX_WINDOWS, Config
from pccsim.engines.snapshots import Point, Snapshot
from pccsim.sampling import simpoint
from pccsim.sampling.survey import Survey
from pccsim.sampling.work import KINDS, USER, Counts, all_work
from pccsim.support.errors import PccsimError

# A kind of work gets windows of its own once it is this share of all work.
_NOTABLE = 0.001
_FEWEST_OWN_WINDOWS = 4
_SHORTEST_PERIOD = 5000
_WINDOWS_A_CLUSTER = 4


class UnplacedError(PccsimError):
    """The windows cannot be placed, though gem5 alone might sample the program."""


@dataclass(frozen=True)
class Stratum:
    """A phase of the program, which is sampled apart from the others."""

    share: float
    """Its share of all user instructions."""
    starts: list[int]


@dataclass(frozen=True)
class Window:
    """A window to time. work.Timed explains the fields."""

    snapshot: Snapshot
    work: str
    start: int
    weight: float
    stratum: int = 0


def _spread(spans: Sequence[tuple[int, int]], count: int, rng: random.Random) -> list[int]:
    """One point at random in each of `count` equal parts of the spans, laid end to end."""
    whole = sum(size for _, size in spans)
    points = []
    for part in range(count):
        offset = int((part + rng.random()) * whole / count)
        for start, size in spans:
            if offset < size:
                points.append(start + offset)
                break
            offset -= size
    return points


def _clusters(survey: Survey, most: int, seed: int) -> list[list[tuple[int, int]]]:
    """The spans of each phase, by k-means over basic-block vectors."""
    import numpy as np
    from scipy.cluster.vq import kmeans2

    table = np.loadtxt(survey.vectors, ndmin=2) if survey.vectors.stat().st_size else np.empty(0)
    if len(table) < 2:
        return [[(0, survey.instructions)]]
    vectors = table[:, 1:] / np.maximum(table[:, 1:].sum(axis=1, keepdims=True), 1)
    count = min(most, len(np.unique(vectors, axis=0)))
    with warnings.catch_warnings(action="ignore"):  # an empty cluster does no harm
        _, labels = kmeans2(vectors, count, iter=30, minit="++", seed=seed)
    starts = [*map(int, table[:, 0]), survey.instructions]
    return [
        [(starts[i], starts[i + 1] - starts[i]) for i in np.flatnonzero(labels == label)]
        for label in np.unique(labels)
    ]


def user_strata(config: Config, survey: Survey) -> list[Stratum]:
    sample, length = config.sample, survey.instructions
    # The last window must end well inside the region of interest.
    latest = length - 2 * sample.window
    if latest < 8 * sample.window:
        raise UnplacedError(
            f"the region of interest has {length} instructions, too few for windows of "
            f"{sample.window}; lower sample.window, or run without --sample"
        )
    count = ceil(length / sample.period) if sample.period else sample.windows
    if not 10 <= count <= MAX_WINDOWS:
        raise UnplacedError(
            f"there would be {count} windows, and a hand-off takes 10 to {MAX_WINDOWS}; "
            "change sample.period"
        )
    if sample.simpoints and sample.weights and sample.interval:
        chosen = simpoint.read(Path(sample.simpoints), Path(sample.weights))
        phases = [(w, [(n * sample.interval, sample.interval)]) for n, w in chosen]
        if chosen[-1][0] * sample.interval >= length:
            raise PccsimError(
                f"SimPoint's interval {chosen[-1][0]} lies past all {length} instructions"
            )
    else:
        groups = [[(0, length)]]
        if sample.select == "bbv":
            groups = _clusters(survey, count // _WINDOWS_A_CLUSTER, config.seed)
        phases = [(sum(size for _, size in spans) / length, spans) for spans in groups]
    rng = random.Random(config.seed)

    def starts(spans: Sequence[tuple[int, int]], windows: int) -> list[int]:
        # With starts on a grid, the first instructions are as likely to be timed as any.
        return [min(p - p % sample.window, latest) for p in _spread(spans, windows, rng)]

    return [Stratum(share, starts(spans, max(round(share * count), 2))) for share, spans in phases]


def lead_in(config: Config, start: int) -> int:
    """The instruction at which to take a user window's snapshot, leaving room to warm up."""
    return max(start - config.sample.tlb_warmup - config.sample.warmup, 1)


def _snapshot_before(config: Config, start: int, taken: Sequence[Snapshot]) -> Snapshot:
    """The one at lead_in(), or a later one if the kernel's work after it is warm-up enough."""
    sample = config.sample
    first = next(n for n, s in enumerate(taken) if (USER.units, lead_in(config, start)) in s.points)
    usable = [s for s in taken[first + 1 :] if s.counts[USER.units] < start - sample.warmup]
    if not usable:
        return taken[first]
    last = usable[-1].counts
    at_least = all_work(last) + start - sample.warmup - last[USER.units]
    warm = [s for s in usable if at_least - all_work(s.counts) >= sample.tlb_warmup]
    return warm[-1] if warm else taken[first]


def user_windows(
    config: Config, strata: Sequence[Stratum], taken: Sequence[Snapshot]
) -> list[Window]:
    return [
        Window(
            _snapshot_before(config, start, taken), USER.units, start, s.share / len(s.starts), n
        )
        for n, s in enumerate(strata)
        for start in s.starts
    ]


class OtherWork:
    """Places the windows of every kind of work but user instructions.

    How much of each there will be is not known until the run ends. So QEMU takes a snapshot at a
    random place in each of a series of ever longer periods, and some of those are then timed.
    """

    def __init__(self, surveyed: int, user_windows: int, seed: int) -> None:
        self._random, self._most = random.Random(f"{seed} other work"), user_windows
        shortest = max(surveyed * _NOTABLE / _FEWEST_OWN_WINDOWS, _SHORTEST_PERIOD)
        self._edges = [1]
        while (edge := self._edges[-1]) < 1 << 50:
            longest = (surveyed + edge) / (2 * user_windows)
            self._edges.append(edge + ceil(max(min(edge / 2, longest), shortest)))
        self._points = {
            kind.units: [self._random.randrange(*period) for period in pairwise(self._edges)]
            for kind in KINDS[1:]
        }

    def points(self) -> list[Point]:
        return [(work, point) for work, points in self._points.items() for point in points]

    def windows(self, exact: Counts, at: Mapping[Point, Snapshot]) -> list[Window]:
        """Each is weighted by how many of some evenly spread targets fall in its period."""
        chosen = []
        for work, points in self._points.items():
            share = exact[work] / all_work(exact)
            taken = [point for point in points if (work, point) in at]
            if share < _NOTABLE or not taken:
                continue
            count = min(max(ceil(2 * self._most * share), _FEWEST_OWN_WINDOWS), self._most)
            targets = _spread([(1, exact[work])], count, self._random)
            periods = (bisect_right(self._edges, target) - 1 for target in targets)
            # The last period may have ended before its point.
            weights = Counter(taken[min(period, len(taken) - 1)] for period in periods)
            chosen += [Window(at[work, point], work, point, n) for point, n in weights.items()]
        return chosen
