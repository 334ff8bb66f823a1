"""Estimates the timing of a whole run from its windows. Both sampling methods use it.

How much of each kind of work each core did is counted exactly. The windows need only say what a
unit of each kind costs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pccsim.sampling import elapsed
from pccsim.sampling.intervals import (  # noqa: F401
    margin,
    process_speedup_margin,
    speedup_margin,
)
from pccsim.sampling.work import ACCOUNTS, KINDS, USER, Counts, Timed, Work
from pccsim.schema.outcome import OwnerEstimate, RoiReport, Sampling
from pccsim.support.errors import PccsimError

TRAFFIC = ("_requests", "_writebacks")
"""The ends of the names of the metrics, besides cycles, that only a detailed CPU gives."""
# A workload gets its own estimate only if it ran in at least so many windows.
_LEAST_WINDOWS = 5
# A window that caught less of its work than this, at the end of a burst, counts for less.
_ENOUGH_UNITS = 1000


class Rate(NamedTuple):
    """A weighted mean over windows, of something for each unit of work."""

    mean: float
    errors: list[float]
    """Each window's weighted distance from the mean. They sum to 0."""

    @classmethod
    def of(cls, windows: Iterable[tuple[float, float, int]]) -> "Rate | None":
        """From each window's weight, its amount of the thing, and its units of work."""
        pairs = [(w, amount / units) if units else (0, 0) for w, amount, units in windows]
        if not (whole := sum(weight for weight, _ in pairs)):
            return None
        mean = sum(weight * rate for weight, rate in pairs) / whole
        return cls(mean, [weight * (rate - mean) / whole for weight, rate in pairs])


class Sample:
    """The windows that speak for one kind of work."""

    def __init__(self, kind: Work, windows: Sequence[Timed]) -> None:
        def units(window: Timed) -> int:
            return window.counts.get(kind.units, 0)

        self.kind = kind
        self.windows = [window for window in windows if window.work == kind.units]
        self._weights = [w.weight * min(units(w), _ENOUGH_UNITS) for w in self.windows]
        self.own = any(self._weights)
        if not self.own:
            # Rare work has no windows of its own, so pool all of it that the others met.
            self.windows = [window for window in windows if units(window)]
            self._weights = [units(window) for window in self.windows]
        self._units = [units(window) for window in self.windows]

    def rate(self, amounts: Iterable[float]) -> Rate | None:
        return Rate.of(zip(self._weights, amounts, self._units, strict=True))

    def cycles(self) -> Rate | None:
        return self.rate(self.kind.cycles(window.counts) for window in self.windows)

    def share(self, name: str) -> float:
        """A counter that is not kept by kind of work is shared among the kinds by their cycles."""
        among = [k for k in KINDS if not name.endswith("_ops") or name == f"{k.account}_ops"]

        def own_part(counts: Counts) -> float:
            busy = sum(kind.cycles(counts) for kind in among)
            return counts.get(name, 0) * self.kind.cycles(counts) / busy if busy else 0

        found = self.kind in among and self.rate(own_part(each.counts) for each in self.windows)
        return found.mean if found else 0

    def cycles_of(self, part: str, key: str) -> Rate | None:
        """The rate of one of the `cores`, `spaces` or `workloads`, from its own instructions.

        Between windows all cores run at much the same speed. So a part's weight in a window goes
        by the time that it ran, and not by how many instructions it got through.
        """
        terms = []
        for window, weight in zip(self.windows, self._weights, strict=True):
            own, whole = getattr(window, part).get(key, {}), USER.cycles(window.counts)
            cycles = USER.cycles(own)
            terms.append((weight * cycles / max(whole, 1), cycles, own.get("instructions", 0)))
        return Rate.of(terms)


def _by_stratum(windows: Sequence[Timed], terms: Iterable[float]) -> list[list[int]]:
    strata: dict[int, list[int]] = {}
    for window, term in zip(windows, terms, strict=True):
        strata.setdefault(window.stratum, []).append(round(term))
    return list(strata.values())


class Estimator:
    def __init__(self, windows: Sequence[Timed], roi: RoiReport, wakeups: elapsed.Wakeups) -> None:
        self._windows, self._roi, self._sleeps = windows, roi, elapsed.sleeps(wakeups)
        self._samples = [Sample(kind, windows) for kind in KINDS]
        self._user = self._samples[0]
        if not (self._user.own and (user_rate := self._user.cycles())):
            raise PccsimError("no window met any user code; run without --sample")
        cores = range(len(roi.cores))
        self._core_rates = [self._user.cycles_of("cores", str(n)) or user_rate for n in cores]
        self._rates = np.array(
            [[(s.cycles() or user_rate).mean for s in self._samples]] * len(cores)
        )
        self._rates[:, 0] = [rate.mean for rate in self._core_rates]
        self._work = np.array([[getattr(c, k.units) for k in KINDS] for c in roi.cores], float)
        self._path = elapsed.critical_path(self._work, self._rates, wakeups)

    def totals(self, others: tuple[str, ...]) -> dict[str, int]:
        """Every metric of cycles, and those whose names end with one of `others`."""
        sums: Counter[str] = Counter()
        spent, done = (self._work * self._rates).sum(axis=0), self._work.sum(axis=0)
        names = {name for w in self._windows for name in w.counts if name.endswith(others)}
        for sample, cycles, units in zip(self._samples, spent, done, strict=True):
            kind = sample.kind
            sums[f"{kind.account}_cycles"] += round(cycles)
            sums[kind.string_cycles] += round(cycles) * kind.string
            for name in names:
                sums[name] += round(sample.share(name) * units)
        sums["cycles"] = round(float(np.vdot(self._path, self._rates)))
        busy = sum(sums[f"{account}_cycles"] for account in ACCOUNTS)
        if len(self._work) == 1:
            sums["cycles"] = busy  # so that rounding leaves no idle cycle
        sums["idle_cycles"] = max(sums["cycles"] * len(self._work) - busy, 0)
        # Walks are counted exactly, so the windows need only say what one costs.
        walks, cycles = (
            sum(s.share(name) * units for s, units in zip(self._samples, done, strict=True))
            for name in ("walks", "walk_cycles")
        )
        sums["walk_cycles"] = round(cycles * self._roi.total()["walks"] / walks) if walks else 0
        return dict(sums)

    def _owners(self, part: str, exact: dict[str, Counts]) -> dict[str, OwnerEstimate]:
        """The user cycles of each workload, or each address space, from its own rate."""
        found, string_rate = {}, self._rates[0, KINDS.index(Work("user", string=True))]
        for key, counts in exact.items():
            seen = sum(key in getattr(window, part) for window in self._user.windows)
            if seen >= _LEAST_WINDOWS and (rate := self._user.cycles_of(part, key)):
                whole = counts["instructions"]
                found[key] = OwnerEstimate(
                    user_cycles=round(rate.mean * whole + string_rate * counts["string_accesses"]),
                    residuals=[round(error * whole) for error in rate.errors],
                )
        return found

    def _residuals(self) -> tuple[list[list[int]], list[list[int]]]:
        """Each window's part in the error of `cycles`: by user stratum, and by other work."""
        user = self._path[:, 0] @ np.array([rate.errors for rate in self._core_rates])
        others = [
            [round(error * units) for error in rate.errors]
            for sample, units in zip(self._samples[1:], self._path.sum(axis=0)[1:], strict=True)
            if sample.own and (rate := sample.cycles())
        ]
        return _by_stratum(self._user.windows, user), others

    def sampling(self, totals: Counts) -> Sampling:
        """How the estimate was made. The caller sets the method."""
        users, exact = self._user.windows, self._roi.total() | dict(totals)
        residuals, other_residuals = self._residuals()
        own = Counter(window.work for window in self._windows)

        def in_user_windows(name: str) -> int:
            return sum(window.counts.get(name, 0) for window in users)

        def windows_of(*accounts: str) -> int:
            return sum(own[kind.units] for kind in KINDS if kind.account in accounts)

        unmet = [s.kind for s in self._samples if not s.windows and exact[s.kind.units]]
        guessed = (self._path * self._rates)[:, [KINDS.index(kind) for kind in unmet]]
        shares = Counter[int]()
        for window in users:
            shares[window.stratum] += window.weight  # type: ignore[assignment]
        return Sampling(
            cycles_ci95=round(margin([*residuals, *other_residuals])),
            period=exact["instructions"] // len(users),
            windows=len(users),
            policy_windows=windows_of("policy", "scan"),
            kernel_windows=windows_of("kernel"),
            windows_by_work=dict(own),
            window_instructions=in_user_windows("instructions"),
            window_kernel_ops=in_user_windows("kernel_ops"),
            window_walks=in_user_windows("walks"),
            window_wrong_path_walks=in_user_windows("wrong_path_walks"),
            policy_ops=exact["policy_ops"] + exact["scan_ops"],
            policy_ops_in_detail=sum(
                window.counts.get(f"{account}_ops", 0)
                for window in self._windows
                for account in ("policy", "scan")
                if window.work.startswith(account)
            ),
            estimated=sorted(totals),
            at_user_rate=sorted({kind.account for kind in unmet}),
            cycles_at_user_rate=round(guessed.sum()),
            sleeps=self._sleeps,
            shares=[share / shares.total() for share in shares.values()],
            starts=_by_stratum(users, (window.start for window in users)),
            residuals=residuals,
            kernel_residuals=other_residuals,
            spaces=self._owners(
                "spaces", {str(each.root): each.counters.model_dump() for each in self._roi.spaces}
            ),
            workloads=self._owners(
                "workloads", {str(w.index): w.counters.model_dump() for w in self._roi.workloads}
            ),
        )
