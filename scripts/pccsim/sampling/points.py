"""Chooses where the windows fall. Those of user code are the same under every policy."""

import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import ceil
from pathlib import Path

from pccsim.config.settings import MAX_WINDOWS, Config
from pccsim.engines.snapshots import Snapshot
from pccsim.sampling import simpoint
from pccsim.sampling.survey import Survey
from pccsim.sampling.work import USER, all_work
from pccsim.support.errors import PccsimError

_WINDOWS_A_CLUSTER = 4
# A run may be twice as long as its survey, so many times over.
_MOST_GROWTH = 20


class UnplacedError(PccsimError):
    """The windows cannot be placed, though gem5 alone might sample the program."""


@dataclass(frozen=True)
class Stratum:
    """A phase of the program, which is sampled apart from the others."""

    share: float
    """Its share of all user instructions."""
    starts: list[int]
    number: int = 0
    """Those past the survey's end only carry the one before them on, and have its number."""


@dataclass(frozen=True)
class Window:
    """A window to time. work.Timed explains the fields."""

    snapshot: Snapshot
    work: str
    start: int
    weight: float
    stratum: int = 0


Ladder = list[list[Window]]
"""Sets of windows for one kind of work. Each has the one before it, and as many again."""


def doublings(config: Config) -> int:
    """How often sample.precision may double a kind's windows. Each needs an earlier snapshot."""
    return 2 if config.sample.precision else 0


def thinned(points: Sequence[int], times: int, rng: random.Random) -> list[Sequence[int]]:
    """Keeps one of each pair of neighbours, so many times over. The sparsest set comes first."""
    sets = [points]
    for _ in range(times):
        sets.insert(0, [rng.choice(pair) for pair in zip(sets[0][::2], sets[0][1::2], strict=True)])
    return sets


def spread(spans: Sequence[tuple[int, int]], count: int, rng: random.Random) -> list[int]:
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


def user_windows(config: Config, survey: Survey) -> int:
    """How many there are at first, in a run that is as long as its survey."""
    sample = config.sample
    return ceil(survey.instructions / sample.period) if sample.period else sample.windows


def user_strata(config: Config, survey: Survey) -> list[Stratum]:
    sample, length = config.sample, survey.instructions
    # The last window must end well inside the region of interest.
    latest = length - 2 * sample.window
    if latest < 8 * sample.window:
        raise UnplacedError(
            f"the region of interest has {length} instructions, too few for windows of "
            f"{sample.window}; lower sample.window, or run without --sample"
        )
    count = user_windows(config, survey)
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
        return [p - p % sample.window for p in spread(spans, windows << doublings(config), rng)]

    strata = [
        Stratum(share, [min(p, latest) for p in starts(spans, max(round(share * count), 2))], n)
        for n, (share, spans) in enumerate(phases)
    ]
    if not sample.weighted:
        # A run that does not repeat may be longer than the survey.
        for times in (1 << n for n in range(_MOST_GROWTH)):
            spans = [(times * length, times * length)]
            strata.append(Stratum(times, starts(spans, count if times == 1 else count // 2)))
    return strata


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


def user_ladder(
    config: Config, strata: Sequence[Stratum], taken: Sequence[Snapshot], end: int
) -> Ladder:
    """The windows that start before user instruction `end`."""
    rng = random.Random(config.seed)
    rungs = zip(
        *(thinned(stratum.starts, doublings(config), rng) for stratum in strata), strict=True
    )
    points = {point for snapshot in taken for point in snapshot.points}
    before = {
        start: _snapshot_before(config, start, taken)
        for start in chain(*(stratum.starts for stratum in strata))
        if start < end and (USER.units, lead_in(config, start)) in points
    }
    return [
        [
            Window(before[start], USER.units, start, stratum.share / len(starts), stratum.number)
            for stratum, starts in zip(strata, rung, strict=True)
            for start in starts
            if start in before
        ]
        for rung in rungs
    ]
