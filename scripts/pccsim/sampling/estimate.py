"""A region's timing, from gem5's windows and QEMU's exact counts.

User code, the policy's rounds and the rest of the kernel are sampled apart. Each is scaled up by
its own instructions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

from pccsim.engines.base import Json

Counts = Mapping[str, float]
SIZES = {
    "user": ("instructions",),
    "kernel": ("kernel_instructions",),
    "policy": ("policy_instructions", "scan_instructions"),
}
_KERNEL = ("kernel", "policy", "scan")
_ESTIMATED = ("cycles", "_requests", "_writebacks", "_ops", "faulted_walks", "bit_updates")
# A process that fewer windows met gets no estimate of its own.
_LEAST_WINDOWS = 5


def size(counts: Counts, account: str) -> float:
    return sum(counts[name] for name in SIZES[account])


def margin(strata: Sequence[Sequence[float]]) -> float:
    """Half of a 95% interval for the sum of all the terms.

    A stratum's terms are spread evenly over it, so neighbours show the noise.
    """
    from scipy.stats import t

    variance = freedom = 0.0
    for terms in strata:
        if (count := len(terms)) > 1:
            variance += count * sum((a - b) ** 2 for a, b in pairwise(terms)) / (2 * (count - 1))
            freedom += count - 1
    return float(t.ppf(0.975, freedom)) * sqrt(variance) if freedom else 0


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
        """The same, less what the mean rate explains."""
        rate = sum(self.terms(name, 1))
        rest = [counts[name] - rate * size(counts, self.account) for counts in self.counts]
        return self._scaled(rest, whole) if self else []


def _user_only(counts: Counts, cores: int) -> Counts:
    """The kernel runs in rare bursts, and is scaled up by its own instructions."""
    theirs = {f"{a}_{unit}": 0 for a in _KERNEL for unit in ("cycles", "ops")}
    spent = sum(counts[f"{account}_cycles"] for account in _KERNEL)
    return {**counts, **theirs, "cycles": counts["cycles"] - spent / cores}


def estimate(
    strata: Sequence[tuple[float, Sequence[Counts]]],
    kernel: Windows,
    policy: Windows,
    exact: Counts,
    cores: int,
) -> tuple[dict[str, int], Json]:
    """The totals that QEMU cannot give, and how sure `cycles` is."""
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

    # An account too small for windows of its own takes the best rate that there is.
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
    return {name: round(total) for name, total in sums.items()}, {
        "cycles_ci95": round(margin([*noise, *rest])),
        "at_user_rate": assumed,
        "residuals": [[round(term) for term in terms] for terms in noise],
        "kernel_residuals": [[round(term) for term in terms] for terms in rest],
    }


def _by_owner(
    strata: Sequence[tuple[float, Sequence[Json]]], kind: str, wholes: Mapping[str, int]
) -> dict[str, Json]:
    """Each one's user cycles, from its own rate and its own instructions."""
    windows = [window for _, each in strata for window in each]
    weights = [share / len(each) for share, each in strata for _ in each]
    absent, found = {"instructions": 0, "user_cycles": 0}, {}
    for key, whole in wholes.items():
        if sum(key in window[kind] for window in windows) >= _LEAST_WINDOWS:
            own = Windows("user", [w[kind].get(key, absent) for w in windows], weights)
            found[key] = {
                "user_cycles": round(sum(own.terms("user_cycles", whole))),
                "residuals": [round(term) for term in own.residuals("user_cycles", whole)],
            }
    return found


def by_space(
    strata: Sequence[tuple[float, Sequence[Json]]], spaces: Sequence[Json]
) -> dict[str, Json]:
    wholes = {str(space["root"]): space["counters"]["instructions"] for space in spaces}
    return _by_owner(strata, "spaces", wholes)


def by_workload(
    strata: Sequence[tuple[float, Sequence[Json]]], workloads: Sequence[Json]
) -> dict[str, Json]:
    wholes = {str(each["index"]): each["counters"]["instructions"] for each in workloads}
    return _by_owner(strata, "workloads", wholes)


def _own_estimate(result: Json, index: int) -> Json:
    """A stored result with no `workloads` has only its first process's address space."""
    sampling = result["sampling"]
    if "workloads" in sampling:
        return dict(sampling["workloads"][str(index)])
    return dict(sampling["spaces"][str(result["processes"][index]["root"])])


def _paired(
    ours: Sequence[float], above: float, theirs: Sequence[float], below: float
) -> list[float]:
    """Each pair of windows' part in the relative error of the ratio of two totals."""
    return [a / above - b / below for a, b in zip(ours, theirs, strict=True)]


def process_speedup_margin(base: Json, other: Json, index: int) -> float | None:
    """As speedup_margin, for one process's user cycles."""
    ours, theirs = base.get("sampling", {}), other.get("sampling", {})
    if "spaces" not in ours or "spaces" not in theirs or ours["starts"] != theirs["starts"]:
        return None
    above, below = _own_estimate(base, index), _own_estimate(other, index)
    paired = _paired(
        above["residuals"], above["user_cycles"], below["residuals"], below["user_cycles"]
    )
    return float(above["user_cycles"] / below["user_cycles"] * margin([paired]))


def speedup_margin(base: Json, other: Json) -> float | None:
    """Half of a 95% interval for base's cycles over the other's, if their windows pair up."""
    ours, theirs = base.get("sampling", {}), other.get("sampling", {})
    if "starts" not in ours or ours["starts"] != theirs.get("starts"):
        return None
    above, below = base["metrics"]["cycles"], other["metrics"]["cycles"]
    paired = [
        _paired(a, above, b, below)
        for a, b in zip(ours["residuals"], theirs["residuals"], strict=True)
    ]
    apart = [
        [term / cycles for term in terms]
        for sampling, cycles in ((ours, above), (theirs, below))
        for terms in sampling["kernel_residuals"]
    ]
    return 0 if ours == theirs else float(above / below * margin([*paired, *apart]))
