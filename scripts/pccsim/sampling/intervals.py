"""Confidence intervals, for one sampled run and for the speedup of one over another."""

from collections.abc import Sequence
from itertools import pairwise
from math import exp, hypot, log, sqrt
from statistics import mean, stdev

from pccsim.results.run import Run


def allowance(instructions: Sequence[float]) -> float:
    """The share of the cycles that an interval allows for errors that more windows cannot remove.

    `instructions` has each core's user instructions. A spare core for the policy does not count
    as a second core, though the guest's init may run a few instructions there.

    On one core, those are the timer interrupts that the fast simulator does not have, and caches
    that are warmed only roughly. On several, the cores also wait for each other differently. Both
    shares are assumptions, rounded from the errors in results/validation.md.
    """
    cores = sum(each > sum(instructions) / 1000 for each in instructions)
    return 0.01 if cores == 1 else 0.05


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


def _paired(
    ours: Sequence[float], above: float, theirs: Sequence[float], below: float
) -> list[float]:
    """Each pair of windows' part in the relative error of the ratio of two totals."""
    return [a / above - b / below for a, b in zip(ours, theirs, strict=True)]


def process_speedup_margin(base: Run, other: Run, index: int) -> float | None:
    """As speedup_margin, for the user cycles of one workload."""
    ours, theirs = base.sampling, other.sampling
    if not (ours and theirs and ours.starts == theirs.starts):
        return None
    above, below = ((each.workloads or {}).get(str(index)) for each in (ours, theirs))
    if not (above and below):
        return None
    paired = _paired(above.residuals, above.user_cycles, below.residuals, below.user_cycles)
    return above.user_cycles / below.user_cycles * margin([paired])


def speedup_margin(base: Run, other: Run) -> float | None:
    """Half the width of a 95% interval for the speedup, if both runs were sampled."""
    ours, theirs = base.sampling, other.sampling
    above, below = base.totals.cycles, other.totals.cycles
    if not (ours and theirs and above and below and ours.residuals and theirs.residuals):
        return None
    # Only user windows can fall at the same places in both runs, and so have errors that cancel.
    same = ours.starts == theirs.starts
    users = zip(ours.residuals, theirs.residuals, strict=True) if same else ()
    paired = [_paired(a, above, b, below) for a, b in users]
    apart = [
        [term / cycles for term in terms]
        for each, cycles in ((ours, above), (theirs, below))
        for terms in (each.kernel_residuals or []) + ([] if same else each.residuals or [])
    ]
    allowed = max(ours.allowance or 0, theirs.allowance or 0)
    return 0 if ours == theirs else above / below * hypot(margin([*paired, *apart]), allowed)


def paired_speedup(base: list[float], other: list[float]) -> tuple[float, float, float]:
    """The geometric mean of the pairs' ratios, and the ends of its 95% interval."""
    from scipy.stats import t

    logs = [log(a / b) for a, b in zip(base, other, strict=True)]
    half = t.ppf(0.975, len(logs) - 1) * stdev(logs) / sqrt(len(logs))
    return exp(mean(logs)), exp(mean(logs) - half), exp(mean(logs) + half)
