"""Estimates the timing of a whole run from its windows. Both sampling methods use it.

How much of each kind of work each core did is counted exactly. The windows need only say what a
unit of each kind costs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import hypot
from typing import Literal

import numpy as np

from pccsim.sampling import elapsed
from pccsim.sampling.intervals import allowance, margin
from pccsim.sampling.rates import Array, Observations, Rates
from pccsim.sampling.work import ACCOUNTS, KINDS, USER, Counts, Timed
from pccsim.schema.metrics import Counters, needing
from pccsim.schema.outcome import OwnerEstimate, RoiReport, Sampling
from pccsim.support.errors import PccsimError

# A workload gets its own estimate only if it ran in at least so many windows.
_LEAST_WINDOWS = 5
_IS_USERS = np.array([kind.account == "user" for kind in KINDS])


def _work(counters: Counters) -> Array:
    return np.array([getattr(counters, kind.units) for kind in KINDS], float)


def _policy_ops(counts: Counts) -> int:
    return counts.get("policy_ops", 0) + counts.get("scan_ops", 0)


@dataclass(frozen=True)
class Part:
    """Some of the elapsed cycles, and each window's part in their error."""

    cycles: float
    errors: Array

    def __add__(self, other: "Part") -> "Part":
        return Part(self.cycles + other.cycles, self.errors + other.errors)

    def __sub__(self, other: "Part") -> "Part":
        return Part(self.cycles - other.cycles, self.errors - other.errors)


class Estimator:
    def __init__(self, windows: Sequence[Timed], roi: RoiReport, wakeups: elapsed.Wakeups) -> None:
        self.windows, self._roi, self.exact = windows, roi, roi.total()
        self._users = [window for window in windows if window.work == USER.units]
        self._wakeups = wakeups
        self._seen = Observations(windows, "cores", self.exact)
        self._pooled = pooled = self._seen.cycles()
        if not pooled.met[0]:
            raise PccsimError("no window met any user code; run without --sample")
        self._own = [self._user_rate_of(core) for core in range(len(roi.cores))]
        self._rates = np.array([np.where(pooled.met, pooled.mean, pooled.mean[0])] * len(roi.cores))
        self._rates[:, 0] = [rates.mean[0] for rates in self._own]
        self._work = np.array([_work(core) for core in roi.cores])
        self._path = elapsed.critical_path(self._work, self._rates, wakeups)

    def of_other_windows(self, windows: Sequence[Timed]) -> "Estimator":
        return Estimator(windows, self._roi, self._wakeups)

    def _user_rate_of(self, core: int) -> Rates:
        """Cores may run unlike programs, so one that clearly differs from the rest has its own.

        Otherwise noise alone would make one thread seem to lag, and the others wait for it.
        """
        own, pooled = self._seen.cycles(str(core)), self._pooled
        noise = margin([list(own.errors[:, 0] - pooled.errors[:, 0])])
        return own if own.met[0] and abs(own.mean[0] - pooled.mean[0]) > noise else pooled

    def _total(self, name: str) -> float:
        return float(self._seen.other(name) @ self._work.sum(axis=0))

    def totals(self, uncounted: Iterable[str] = ()) -> dict[str, int]:
        """Every metric of cycles and of the caches, and the counters that are `uncounted`."""
        names = {name for w in self.windows for name in w.counts} & {
            *needing("caches"),
            *uncounted,
        }
        sums = Counter({name: round(self._total(name)) for name in sorted(names)})
        for kind, cycles in zip(KINDS, (self._work * self._rates).sum(axis=0), strict=True):
            sums[f"{kind.account}_cycles"] += round(cycles)
            sums[kind.string_cycles] += round(cycles) * kind.string
        busy, cores = sum(sums[f"{account}_cycles"] for account in ACCOUNTS), len(self._work)
        sums["sleep_cycles"] = slept = self.exact["sleep_cycles"]
        sums["cycles"] = busy + slept if cores == 1 else round(self._elapsed().cycles)
        sums["idle_cycles"] = max(sums["cycles"] * cores - busy, 0)
        # Walks are counted exactly, so the windows need only say what one costs.
        each = self._total("walk_cycles") / walks if (walks := self._total("walks")) else 0
        if self.exact.get("host_walk_loads") and walks:
            hosts = self._total("host_walk_cycles") / walks
            sums["host_walk_cycles"] = round(hosts * self.exact["walks"])
        return {**sums, "walk_cycles": round(each * self.exact["walks"])}

    def _workloads(self) -> dict[str, OwnerEstimate]:
        """The user cycles of each workload, from its own rates."""
        found, seen = {}, Observations(self.windows, "workloads", self.exact)
        for key, counters in ((str(each.index), each.counters) for each in self._roi.workloads):
            ran = (window.workloads.get(key, {}).get(USER.units, 0) for window in self._users)
            if sum(map(bool, ran)) >= _LEAST_WINDOWS:
                own, work = seen.cycles(key), _work(counters) * _IS_USERS
                found[key] = OwnerEstimate(
                    user_cycles=round(np.where(own.met, own.mean, self._rates[0]) @ work),
                    residuals=list(chain(*self._grouped(own.errors @ work, users=True))),
                )
        return found

    def _grouped(self, values: Iterable[float], *, users: bool) -> list[list[int]]:
        """The values of the user windows by their strata, or else of the others by their work."""
        groups: dict[tuple[str, int], list[int]] = {}
        for window, value in zip(self.windows, values, strict=True):
            if (window.work == USER.units) == users:
                groups.setdefault((window.work, window.stratum), []).append(round(value))
        return list(groups.values())

    def strata(self, errors: Array) -> list[list[int]]:
        """The user windows' strata, and then one for each other kind of work."""
        return [*self._grouped(errors, users=True), *self._grouped(errors, users=False)]

    def parts(self) -> tuple[Part, Part]:
        """The elapsed time that ordinary user instructions take, and all the rest."""
        times, units = (self._path * self._rates).sum(axis=0), self._path.sum(axis=0)
        own = np.array([rates.errors[:, 0] for rates in self._own])
        rest = float(times[1:].sum()) + self.exact["sleep_cycles"]
        user = Part(float(times[0]), self._path[:, 0] @ own)
        return user, Part(rest, self._pooled.errors[:, 1:] @ units[1:])

    def _elapsed(self) -> Part:
        user, rest = self.parts()
        return user + rest

    def _errors_by_work(self) -> dict[str, list[list[float]]]:
        strata: dict[str, dict[int, list[float]]] = {}
        for window, error in zip(self.windows, self._elapsed().errors, strict=True):
            strata.setdefault(window.work, {}).setdefault(window.stratum, []).append(error)
        return {work: list(each.values()) for work, each in strata.items()}

    def noise(self) -> dict[str, float]:
        """For each kind of work, the interval that its windows alone would give `cycles`."""
        return {work: margin(strata) for work, strata in self._errors_by_work().items()}

    def precision(self) -> float:
        """Half the width of the 95% interval that sampling noise alone gives, as a share."""
        strata = list(chain(*self._errors_by_work().values()))
        return margin(strata) / self._elapsed().cycles

    def sampling(self, totals: Counts, method: Literal["handoff", "gem5"]) -> Sampling:
        """How the estimate was made."""
        users, exact, errors = self._users, self.exact | dict(totals), self._elapsed().errors
        residuals, others = (self._grouped(errors, users=each) for each in (True, False))
        noise, allowed = self.precision(), allowance(list(self._work[:, 0]))
        placed = Counter(window.work for window in self.windows)
        unmet = ~self._pooled.met & (self._work.sum(axis=0) > 0)
        strata = dict.fromkeys(window.stratum for window in users)
        shares = [sum(w.weight for w in users if w.stratum == stratum) for stratum in strata]

        def in_user_windows(name: str) -> int:
            return sum(window.counts.get(name, 0) for window in users)

        return Sampling(
            method=method,
            cycles_ci95=round(hypot(noise, allowed) * totals["cycles"]),
            noise=round(noise, 6),
            allowance=allowed,
            period=exact["instructions"] // len(users),
            windows=len(users),
            windows_by_work=dict(placed),
            window_instructions=in_user_windows("instructions"),
            window_kernel_ops=in_user_windows("kernel_ops"),
            window_walks=in_user_windows("walks"),
            window_wrong_path_walks=in_user_windows("wrong_path_walks"),
            # Windows of two kinds of work can overlap.
            policy_ops_in_detail=min(
                sum(_policy_ops(w.counts) for w in self.windows), _policy_ops(exact)
            ),
            estimated=sorted(totals.keys() - {"sleep_cycles"}),
            at_user_rate=sorted({k.account for k, its in zip(KINDS, unmet, strict=True) if its}),
            cycles_at_user_rate=round((self._path * self._rates)[:, unmet].sum()),
            sleeps=elapsed.sleeps(self._wakeups),
            shares=[share / sum(shares) for share in shares],
            starts=self._grouped((window.start for window in self.windows), users=True),
            residuals=residuals,
            kernel_residuals=others,
            workloads=self._workloads(),
        )
