"""Estimates the timing of a whole run from gem5's windows and QEMU's exact counts.

There are three accounts: user code, the policy's rounds, and the rest of the kernel. Each is
sampled apart, and its windows' cycles are scaled up by its own exact number of instructions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from typing import NamedTuple

from pccsim.schema.outcome import OwnerEstimate
from pccsim.schema.result import Run

Counts = Mapping[str, float]
SIZES = {
    "user": ("instructions",),
    "kernel": ("kernel_instructions",),
    "policy": ("policy_instructions", "scan_instructions"),
}
_KERNEL = ("kernel", "policy", "scan")
_ESTIMATED = ("cycles", "_requests", "_writebacks", "_ops", "faulted_walks", "bit_updates")
# A workload gets its own estimate only if it ran in at least so many windows.
_LEAST_WINDOWS = 5


def size(counts: Counts, account: str) -> float:
    return sum(counts[name] for name in SIZES[account])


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


@dataclass(frozen=True)
class Windows:
    """A weighted sample of one account."""

    account: str
    counts: Sequence[Counts]
    weights: Sequence[float]

    def __bool__(self) -> bool:
        return any(size(counts, self.account) for counts in self.counts)

    def _scaled(self, values: Sequence[float], whole: float) -> list[float]:
        pairs = zip(self.weights, self.counts, strict=True)
        measured = sum(weight * size(counts, self.account) for weight, counts in pairs)
        return [w * value * whole / measured for w, value in zip(self.weights, values, strict=True)]

    def terms(self, name: str, whole: float) -> list[float]:
        """Each window's part of the total, over `whole` instructions of the account."""
        return self._scaled([counts[name] for counts in self.counts], whole) if self else []

    def residuals(self, name: str, whole: float) -> list[float]:
        """Each window's part of the total, less what it would be at the mean rate."""
        rate = sum(self.terms(name, 1))
        rest = [counts[name] - rate * size(counts, self.account) for counts in self.counts]
        return self._scaled(rest, whole) if self else []


def _user_only(counts: Counts, cores: int) -> Counts:
    """A user window without the kernel's time, which comes in rare bursts and is scaled apart."""
    theirs = {f"{a}_{unit}": 0 for a in _KERNEL for unit in ("cycles", "ops")}
    spent = sum(counts[f"{account}_cycles"] for account in _KERNEL)
    return {**counts, **theirs, "cycles": counts["cycles"] - spent / cores}


class Estimate(NamedTuple):
    totals: dict[str, int]
    """The metrics that QEMU cannot count. The other fields are those of Sampling."""
    cycles_ci95: int
    at_user_rate: list[str]
    residuals: list[list[int]]
    kernel_residuals: list[list[int]]


def estimate(
    strata: Sequence[tuple[float, Sequence[Counts]]],
    kernel: Windows,
    policy: Windows,
    exact: Counts,
    cores: int,
) -> Estimate:
    """`strata` has the share and the windows of each phase of user code."""
    names = [name for name in strata[0][1][0] if name.endswith(_ESTIMATED)]
    in_rounds = size(exact, "policy")
    sums: dict[str, float] = {name: sum(policy.terms(name, in_rounds)) for name in names}
    # With several cores, user code runs during the rounds too.
    outside = max(exact["instructions"] - sum(policy.terms("instructions", in_rounds)), 0)
    users = [
        (Windows("user", [_user_only(c, cores) for c in each], [1] * len(each)), s * outside)
        for s, each in strata
    ]
    for name in names:
        sums[name] += sum(sum(windows.terms(name, whole)) for windows, whole in users)

    # Walks are counted exactly, so the windows need only say what one costs.
    if seen := sum(sum(windows.terms("walks", whole)) for windows, whole in users):
        spent = sum(sum(windows.terms("walk_cycles", whole)) for windows, whole in users)
        sums["walk_cycles"] = spent * exact["walks"] / seen

    # An account with no windows of its own takes its rate from the user windows that met it. If
    # none did, it is charged at user code's rate.
    met = [c for _, each in strata for c in each]
    kernel = kernel or Windows("kernel", met, [1] * len(met))
    everywhere = Windows("user", met, [1] * len(met))
    assumed = []
    for account, sample in (("kernel", kernel), ("policy", policy)):
        if sample and account == "policy":
            continue
        if not sample and size(exact, account):
            assumed.append(account)
        source, unit_of = (sample, account) if sample else (everywhere, "user")
        for own in SIZES[account]:
            for unit in ("cycles", "ops"):
                name = own.replace("instructions", unit)
                better = sum(source.terms(f"{unit_of}_{unit}", exact[own]))
                sums["cycles"] += (better - sums[name]) / cores if unit == "cycles" else 0
                sums[name] = better

    noise = [windows.residuals("cycles", whole) for windows, whole in users]
    rest = [policy.residuals("cycles", in_rounds)]
    rest.append(kernel.residuals("kernel_cycles", exact["kernel_instructions"] / cores))
    return Estimate(
        {name: round(total) for name, total in sums.items()},
        round(margin([*noise, *rest])),
        assumed,
        [[round(term) for term in terms] for terms in noise],
        [[round(term) for term in terms] for terms in rest],
    )


def by_owner(
    strata: Sequence[tuple[float, Sequence[Mapping[str, Counts]]]], instructions: Mapping[str, int]
) -> dict[str, OwnerEstimate]:
    """The user cycles of each workload, or each address space, from its own rate.

    Each window has the counts of the owners that ran in it.
    """
    windows = [window for _, each in strata for window in each]
    weights = [share / len(each) for share, each in strata for _ in each]
    absent, found = {"instructions": 0, "user_cycles": 0}, {}
    for owner, whole in instructions.items():
        if sum(owner in window for window in windows) >= _LEAST_WINDOWS:
            own = Windows("user", [window.get(owner, absent) for window in windows], weights)
            found[owner] = OwnerEstimate(
                user_cycles=round(sum(own.terms("user_cycles", whole))),
                residuals=[round(term) for term in own.residuals("user_cycles", whole)],
            )
    return found


def _own_estimate(run: Run, index: int) -> OwnerEstimate:
    assert run.sampling is not None
    if run.sampling.workloads is not None:
        return run.sampling.workloads[str(index)]
    # A stored result with no `workloads` has an estimate for each workload's first process.
    return (run.sampling.spaces or {})[str(run.processes[index].root)]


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
    if ours.spaces is None or theirs.spaces is None:
        return None
    above, below = _own_estimate(base, index), _own_estimate(other, index)
    paired = _paired(above.residuals, above.user_cycles, below.residuals, below.user_cycles)
    return above.user_cycles / below.user_cycles * margin([paired])


def speedup_margin(base: Run, other: Run) -> float | None:
    """Half the width of a 95% interval for the speedup, if both runs timed the same windows."""
    ours, theirs = base.sampling, other.sampling
    above, below = base.totals.cycles, other.totals.cycles
    if not (ours and theirs and above and below and ours.starts and ours.starts == theirs.starts):
        return None
    paired = [
        _paired(a, above, b, below)
        for a, b in zip(ours.residuals or [], theirs.residuals or [], strict=True)
    ]
    # The kernel's windows fall at different places in each run, so their errors are independent.
    apart = [
        [term / cycles for term in terms]
        for sampling, cycles in ((ours, above), (theirs, below))
        for terms in sampling.kernel_residuals or []
    ]
    return 0 if ours == theirs else above / below * margin([*paired, *apart])
