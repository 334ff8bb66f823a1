"""Confidence intervals, for one sampled run and for the speedup of one over another."""

from bisect import bisect
from collections.abc import Sequence
from itertools import chain, pairwise
from math import exp, hypot, inf, log, sqrt
from statistics import mean, stdev

from pccsim.config.settings import Sample
from pccsim.results.run import Run
from pccsim.support.units import MILLION, parts_per_million


def wanted_noise(sample: Sample) -> float:
    """The share of its cycles that each of two runs may have, for sample.precision in a speedup."""
    return parts_per_million(sample.precision) / MILLION / sqrt(2) if sample.precision else inf


def margin(strata: Sequence[Sequence[float]]) -> float:
    """Half the width of a 95% interval for the sum of all the terms.

    A stratum's windows are spread evenly over it, so the differences between neighbours measure
    the noise, and leave out any slow drift.
    """
    from scipy.stats import t

    variances, freedoms = [], []
    for terms in strata:
        if (count := len(terms)) > 1:
            squares = sum((a - b) ** 2 for a, b in pairwise(terms))
            variances.append(count * squares / (2 * (count - 1)))
            # Each term is in two differences, so these say less than independent ones would.
            freedoms.append(2 * (count - 1) ** 2 / (3 * count - 4))
    if not (variance := sum(variances)):
        return 0
    # By Welch and Satterthwaite's rule, a small stratum that holds most of the noise counts for
    # its own few degrees of freedom, however many windows the others have.
    freedom = variance**2 / sum(v**2 / f for v, f in zip(variances, freedoms, strict=True))
    return float(t.ppf(0.975, freedom)) * sqrt(variance)


Terms = tuple[Sequence[int], Sequence[float]]
"""Where a stratum's windows start, and each one's part in the relative error of a total."""


def _paired(ours: Terms, theirs: Terms) -> list[float]:
    """The parts in the relative error of the ratio of two totals.

    Windows at the same place have errors that cancel. If one run has more windows, each goes with
    the nearest of the other's. That is right, though it gains nothing, if the runs do not repeat.
    """
    (places, few), (starts, many) = sorted((ours, theirs), key=lambda terms: len(terms[0]))
    if list(places) == list(starts):
        return [a - b for a, b in zip(few, many, strict=True)]
    found, edges = list(few), [(a + b) / 2 for a, b in pairwise(places)]
    for start, term in zip(starts, many, strict=True):
        found[bisect(edges, start)] -= term
    return found


def _shares(terms: Sequence[int], total: int) -> list[float]:
    return [term / total for term in terms]


def process_speedup_margin(base: Run, other: Run, index: int) -> float | None:
    """As speedup_margin, for the user cycles of one workload."""
    found, cycles = [], []
    for sampling in (base.sampling, other.sampling):
        if not (
            sampling and sampling.starts and (own := (sampling.workloads or {}).get(str(index)))
        ):
            return None
        terms = zip(chain(*sampling.starts), _shares(own.residuals, own.user_cycles), strict=True)
        starts, shares = zip(*sorted(terms), strict=True)
        found.append((starts, shares))
        cycles.append(own.user_cycles)
    return cycles[0] / cycles[1] * margin([_paired(*found)])


def speedup_margin(base: Run, other: Run) -> float | None:
    """Half the width of a 95% interval for the speedup, if both runs were sampled."""
    ours, theirs = base.sampling, other.sampling
    above, below = base.totals.cycles, other.totals.cycles
    if not (ours and theirs and above and below and ours.residuals and theirs.residuals):
        return None
    runs = (ours, above), (theirs, below)
    users = [[_shares(terms, cycles) for terms in each.residuals or []] for each, cycles in runs]
    strata = [
        _shares(terms, cycles) for each, cycles in runs for terms in each.kernel_residuals or []
    ]
    if ours.starts and theirs.starts and len(ours.starts) == len(theirs.starts):
        placed = zip(ours.starts, users[0], strict=True), zip(theirs.starts, users[1], strict=True)
        strata += map(_paired, *placed)
    else:
        strata += chain(*users)
    allowed = max(ours.allowance or 0, theirs.allowance or 0)
    return 0 if ours == theirs else above / below * hypot(margin(strata), allowed)


def paired_speedup(base: list[float], other: list[float]) -> tuple[float, float, float]:
    """The geometric mean of the pairs' ratios, and the ends of its 95% interval."""
    from scipy.stats import t

    logs = [log(a / b) for a, b in zip(base, other, strict=True)]
    half = t.ppf(0.975, len(logs) - 1) * stdev(logs) / sqrt(len(logs))
    return exp(mean(logs)), exp(mean(logs) - half), exp(mean(logs) + half)
