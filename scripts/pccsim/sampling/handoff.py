"""The sampled engine: QEMU runs and counts the whole job, and gem5 times short windows of it."""

import re
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pccsim.config.changes import changed
from pccsim.config.settings import Config, Sample
from pccsim.engines import checkpoints, diagnose, forecast, snapshots
from pccsim.engines.base import Plan
from pccsim.engines.checkpoints import EndedEarlyError
from pccsim.engines.qemu import QemuEngine
from pccsim.sampling import elapsed, points, survey, translation, walk_check
from pccsim.sampling.alone import AloneEngine
from pccsim.sampling.estimate import Estimator
from pccsim.sampling.other_work import OtherWork
from pccsim.sampling.points import Ladder, UnplacedError, Window
from pccsim.sampling.walk_check import Counted, WalkCheck
from pccsim.sampling.windows import Timer
from pccsim.sampling.work import USER
from pccsim.schema.metrics import needing
from pccsim.schema.outcome import Counts, Outcome, Sampling
from pccsim.support import claims, progress
from pccsim.support.units import MILLION, parts_per_million

# How far the user instructions under a policy may differ from the survey's.
_DRIFT = 0.02
# More windows would not help a kind of work whose noise is less than this share of another's.
_WORTH_DOUBLING = 1 / 3
# The gem5 parameters that QEMU's pass has settings for: the PCC, the TLBs, and the caches' sizes.
_CHANGES_COUNTS = re.compile(r"\b(pcc|dump_unit|tlbs|plugin\w*|walk_cache_\w+|size)\b[^=]*=")
# If a plug-in's history proves too short, it is made so many times longer, once.
_LONGER_HISTORY = 8


class _ShortHistoryError(UnplacedError):
    """The windows' walks are not QEMU's, and a plug-in's history was cut."""


def _check_walks(config: Config, check: WalkCheck, *, history_cut: bool) -> None:
    # Without the kernel's accesses, QEMU's TLBs keep more than gem5's would.
    if check.agrees or not config.qemu.model_kernel:
        return
    found = (
        f"its windows made {check.walks} walks where QEMU made {check.qemu_walks}, so they do "
        "not start as QEMU left them"
    )
    if history_cut:
        raise _ShortHistoryError(f"{found}; raise sample.plugin_history, or set sample.method=gem5")
    raise UnplacedError(f"{found}; set sample.method=gem5")


def _empty(out: Path) -> None:
    for path in out.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != claims.MARKER:
            path.unlink()


def _refine(
    config: Config, ladders: dict[str, Ladder], estimate: Callable[[list[Window]], Estimator]
) -> Estimator:
    """Doubles the windows of the noisiest kind of work, until the estimate is precise enough."""
    wanted = parts_per_million(config.sample.precision or "100%") / MILLION
    while True:
        found = estimate([window for ladder in ladders.values() for window in ladder[0]])
        noise = found.noise()
        spare = [work for work in noise if len(ladders[work]) > 1]
        noisiest = max(spare, key=noise.__getitem__, default=None)
        if noisiest is None or found.precision() <= wanted:
            return found
        if noise[noisiest] < _WORTH_DOUBLING * max(noise.values()):
            return found
        ladders = {**ladders, noisiest: ladders[noisiest][1:]}


def _results(
    config: Config, estimator: Estimator, counted: Counted, check: WalkCheck
) -> tuple[Counts, Sampling]:
    # What QEMU cannot count comes from the windows too.
    timing, ci95 = estimator.totals(needing("gem5")), None
    if config.sample.twice:
        walk = timing["walk_cycles"] / max(estimator.exact["walks"], 1)
        cost = translation.nominal_cost(config.machine.walker.l2_latency, walk)
        timing["translation_cycles"], ci95 = translation.estimate(estimator, counted, cost)
    sampling = estimator.sampling(timing, "handoff")
    sampling.translation_cycles_ci95, sampling.checked_windows = ci95, check.windows
    sampling.checked_walks, sampling.checked_qemu_walks = check.walks, check.qemu_walks
    return timing, sampling


class HandoffEngine:
    def __init__(self, binary: Path | None = None) -> None:
        self._gem5, self._qemu = AloneEngine(binary), QemuEngine()

    def provenance(self) -> dict[str, str]:
        return {**self._gem5.provenance(), **self._qemu.provenance()}

    def abilities(self, config: Config) -> list[str]:
        return self._qemu.abilities(config)

    def _sample(self, plan: Plan, out: Path) -> Outcome:
        config = plan.config
        for assignment in filter(_CHANGES_COUNTS.search, config.gem5.params):
            raise UnplacedError(
                f"QEMU counts the events, and would not see `{assignment}` in gem5.params; "
                "make the change with --set, or set sample.method=gem5"
            )
        found = survey.survey(plan, out)
        length, strata = found.instructions, points.user_strata(config, found)
        starts = [start for stratum in strata for start in stratum.starts]
        count = len(starts) >> points.doublings(config)
        forecast.announce(plan.title, forecast.after_survey(config, found.seconds, count))
        parked = self._gem5.parked(plan, out)

        begun = time.monotonic()
        wanted = [(USER.units, points.lead_in(config, start)) for start in starts]
        others = OtherWork(config, found.work, count)
        ends = [end for start in starts for end in walk_check.span(start, config.sample.window)]
        folder, taken = snapshots.take(plan, wanted + others.points(), out, ends)
        checkpoints.copy_logs(folder, out)
        outcome = checkpoints.read_outcome(folder)
        diagnose.check(config, outcome, out)
        if (out / "guest/out/rewritten").exists():
            raise UnplacedError(
                "the program read an --output file and then changed what it had read, and "
                "snapshots do not hold such files; set sample.method=gem5"
            )
        roi, exact = outcome.measured, outcome.measured.total()
        taken = [snapshot for snapshot in taken if snapshot.counts]
        at = {point: snapshot for snapshot in taken for point in snapshot.points}
        if abs(exact["instructions"] / length - 1) > _DRIFT or any(p not in at for p in wanted):
            raise UnplacedError(
                f"the program ran {exact['instructions']} instructions, and {length} under base, "
                "so windows cannot fall at the same points; set sample.method=gem5"
            )

        ladders = {
            USER.units: points.user_ladder(config, strata, taken),
            **others.ladders(exact, at),
        }
        timer, wakeups = (
            Timer(self._gem5, plan, parked, roi.parts, out),
            elapsed.read(out / "wakeups"),
        )
        estimator = _refine(config, ladders, lambda each: Estimator(timer.time(each), roi, wakeups))
        counted = walk_check.between(snapshots.readings(folder), starts, config.sample.window)
        check = WalkCheck.of(estimator.windows, counted)
        _check_walks(config, check, history_cut=any(each.history_cut for each in taken))
        outcome.timing, outcome.sampling = _results(config, estimator, counted, check)
        outcome.sampling.clock_reads = snapshots.clock_reads(folder)
        outcome.host.qemu_region_seconds = outcome.host.region_seconds
        outcome.host.survey_seconds = found.seconds
        outcome.host.region_seconds = round(time.monotonic() - begun, 3)
        return outcome

    def _hand_off(self, plan: Plan, out: Path) -> Outcome:
        try:
            return self._sample(plan, out)
        except _ShortHistoryError:
            longer = plan.config.sample.plugin_history * _LONGER_HISTORY
        progress.console.print(f"Starting again with sample.plugin_history={longer}")
        _empty(out)
        sample = plan.config.sample.model_copy(update={"plugin_history": longer})
        config = plan.config.model_copy(update={"sample": sample})
        return self._sample(replace(plan, config=config), out)

    def _on_gem5_alone(self, plan: Plan, reason: str, out: Path) -> Outcome:
        """Starts again with the other method, and records the reason in the result."""
        progress.console.print(f"Sampling on gem5 alone: {reason}")
        _empty(out)
        sample = plan.config.sample
        window = sample.window if sample.period else min(sample.window, Sample().window)
        alone = changed(plan.config, {"sample.method": "gem5", "sample.window": window})
        outcome = self._gem5.simulate(replace(plan, config=alone), out)
        if outcome.sampling:
            outcome.sampling.fell_back = reason
        return outcome

    def simulate(self, plan: Plan, out: Path) -> Outcome:
        try:
            return self._hand_off(plan, out)
        except EndedEarlyError as early:
            return early.outcome
        except UnplacedError as error:
            if not plan.config.sample.fall_back:
                raise
            reason = str(error).partition(";")[0]
        return self._on_gem5_alone(plan, reason, out)
