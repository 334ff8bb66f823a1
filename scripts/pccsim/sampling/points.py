"""Chooses where the windows fall. Those of user code are the same under every policy."""

import random
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from pccsim.config.settings import MAX_WINDOWS, Config
from pccsim.engines.snapshots import Point, Snapshot
from pccsim.sampling import simpoint
from pccsim.sampling.survey import Survey
from pccsim.support.errors import PccsimError

# An account gets windows of its own once its instructions reach this share of the user's.
NOTABLE = {"policy": 0.0005, "kernel": 0.01}
_GROWTH = 1.15
_FIRST_KERNEL_POINT = 5000
_WINDOWS_A_CLUSTER = 4


class UnplacedError(PccsimError):
    """The windows cannot be placed, though gem5 alone might sample the program."""


@dataclass(frozen=True)
class Stratum:
    """A phase of the program, which is sampled apart from the others."""

    share: float
    """Its share of all user instructions."""
    starts: list[int]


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
    return [
        Stratum(share, [min(p, latest) for p in _spread(spans, max(round(share * count), 2), rng)])
        for share, spans in phases
    ]


def lead_in(config: Config, start: int) -> int:
    """The instruction at which to take a user window's snapshot, leaving room to warm up."""
    return max(start - config.sample.tlb_warmup - config.sample.warmup, 1)


def kernel_points(length: int) -> list[Point]:
    """Where to take snapshots in the kernel.

    How much the kernel will run is not known beforehand, so the points lie ever further apart.
    """
    points = []
    for account, share in NOTABLE.items():
        count = max(length * share / 4, _FIRST_KERNEL_POINT)
        while count < 1 << 50:
            points.append((account, round(count)))
            count *= _GROWTH
    return points


def kernel_windows(
    taken: Sequence[Snapshot], account: str, total: int, length: int, most: int
) -> list[tuple[Snapshot, int]]:
    """The snapshots nearest to evenly spaced targets, each weighted by the targets nearest it."""
    usable = [s for s in taken if s.points.get(account)]
    if total < NOTABLE[account] * length or not usable:
        return []
    count = min(max(ceil(8 * most * total / length), 3), most)
    targets = ((n + 0.5) * total / count for n in range(count))
    nearest = Counter(
        min(range(len(usable)), key=lambda i: abs(usable[i].counts[account] - target))
        for target in targets
    )
    return [(usable[index], weight) for index, weight in sorted(nearest.items())]
