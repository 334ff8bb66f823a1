"""The sampled engine: QEMU runs and counts the whole job, and gem5 times short windows of it."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pccsim.config.changes import changed
from pccsim.config.settings import Config, Sample
from pccsim.engines import checkpoints, diagnose, forecast, snapshots
from pccsim.engines.base import Plan
from pccsim.engines.checkpoints import EndedEarlyError
from pccsim.engines.gem5 import Gem5Engine
from pccsim.engines.qemu import QemuEngine
from pccsim.sampling import estimate, points, survey
from pccsim.sampling.points import Stratum, UnplacedError
from pccsim.sampling.windows import Timed, Timer, Window
from pccsim.schema.outcome import Counts, Outcome, RoiReport, Sampling
from pccsim.support import claims, progress

# How far the user instructions under a policy may differ from the survey's.
_DRIFT = 0.02


def _estimate(
    roi: RoiReport,
    strata: Sequence[Stratum],
    weights: dict[str, list[int]],
    timed: Sequence[Timed],
    length: int,
) -> tuple[Counts, Sampling]:
    """`timed` has each stratum's windows, and then those of each account in `weights`."""
    rest = iter(timed)
    users = [(stratum.share, list(islice(rest, len(stratum.starts)))) for stratum in strata]
    own = {
        account: estimate.Windows(account, [t.counts for t in islice(rest, len(each))], each)
        for account, each in weights.items()
    }
    counted = [(share, [t.counts for t in each]) for share, each in users]
    found = estimate.estimate(counted, own["kernel"], own["policy"], roi.total(), len(roi.cores))
    user = [counts for _, each in counted for counts in each]
    return found.totals, Sampling(
        method="handoff",
        cycles_ci95=found.cycles_ci95,
        period=length // len(user),
        windows=len(user),
        policy_windows=len(weights["policy"]),
        kernel_windows=len(weights["kernel"]),
        window_instructions=sum(counts["instructions"] for counts in user),
        window_kernel_ops=sum(counts["kernel_ops"] for counts in user),
        window_walks=sum(counts["walks"] for counts in user),
        window_wrong_path_walks=sum(counts["wrong_path_walks"] for counts in user),
        policy_ops=found.totals["policy_ops"] + found.totals["scan_ops"],
        policy_ops_in_detail=sum(t.counts["policy_ops"] + t.counts["scan_ops"] for t in timed),
        estimated=sorted(found.totals),
        at_user_rate=found.at_user_rate,
        shares=[stratum.share for stratum in strata],
        starts=[stratum.starts for stratum in strata],
        residuals=found.residuals,
        kernel_residuals=found.kernel_residuals,
        spaces=estimate.by_owner(
            [(share, [t.spaces for t in each]) for share, each in users],
            {str(space.root): space.counters.instructions for space in roi.spaces},
        ),
        workloads=estimate.by_owner(
            [(share, [t.workloads for t in each]) for share, each in users],
            {str(workload.index): workload.counters.instructions for workload in roi.workloads},
        ),
    )


class HandoffEngine:
    def __init__(self, binary: Path | None = None) -> None:
        self._gem5, self._qemu = Gem5Engine(binary), QemuEngine()

    def provenance(self) -> dict[str, str]:
        return {**self._gem5.provenance(), **self._qemu.provenance()}

    def measures(self, config: Config, counter: str) -> bool:
        return self._qemu.measures(config, counter)

    def _sample(self, plan: Plan, out: Path) -> Outcome:
        config = plan.config
        found = survey.survey(plan, out)
        length, strata = found.instructions, points.user_strata(config, found)
        starts = [start for stratum in strata for start in stratum.starts]
        forecast.announce(plan.title, forecast.after_survey(config, found.seconds, len(starts)))
        parked = self._gem5.parked(plan, out)

        begun = time.monotonic()
        wanted = [("user", points.lead_in(config, start)) for start in starts]
        folder, taken = snapshots.take(plan, wanted + points.kernel_points(length), out)
        checkpoints.copy_logs(folder, out)
        outcome = checkpoints.read_outcome(folder)
        diagnose.check(config, outcome, out)
        if (out / "guest/out/rewritten").exists():
            raise UnplacedError(
                "the program read an --output file and then changed what it had read, and "
                "snapshots do not hold such files; set sample.method=gem5"
            )
        roi, exact = outcome.measured, outcome.measured.total()
        at = {point: snapshot for snapshot in taken for point in snapshot.points.get("user", ())}
        if abs(exact["instructions"] / length - 1) > _DRIFT or any(p not in at for _, p in wanted):
            raise UnplacedError(
                f"the program ran {exact['instructions']} instructions, and {length} under base, "
                "so windows cannot fall at the same points; set sample.method=gem5"
            )

        windows = [Window(at[points.lead_in(config, start)], "user", start) for start in starts]
        weights = {}
        for account in points.NOTABLE:
            total = round(estimate.size(exact, account))
            chosen = points.kernel_windows(taken, account, total, length, len(starts) // 3)
            windows += [Window(s, account, s.counts[account]) for s, _ in chosen]
            weights[account] = [weight for _, weight in chosen]
        timed = Timer(self._gem5, plan, parked, roi.parts).time_all(windows, out)

        outcome.timing, outcome.sampling = _estimate(roi, strata, weights, timed, length)
        outcome.host.qemu_region_seconds = outcome.host.region_seconds
        outcome.host.survey_seconds = found.seconds
        outcome.host.region_seconds = round(time.monotonic() - begun, 3)
        return outcome

    def _on_gem5_alone(self, plan: Plan, reason: str, out: Path) -> Outcome:
        """Starts again with the other method, and records the reason in the result."""
        progress.console.print(f"Sampling on gem5 alone: {reason}")
        for path in out.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != claims.MARKER:
                path.unlink()
        sample = plan.config.sample
        window = sample.window if sample.period else min(sample.window, Sample().window)
        alone = changed(plan.config, {"sample.method": "gem5", "sample.window": window})
        outcome = self._gem5.simulate(replace(plan, config=alone), out)
        if outcome.sampling:
            outcome.sampling.fell_back = reason
        return outcome

    def simulate(self, plan: Plan, out: Path) -> Outcome:
        try:
            return self._sample(plan, out)
        except EndedEarlyError as early:
            return early.outcome
        except UnplacedError as error:
            if not plan.config.sample.fall_back:
                raise
            reason = str(error).partition(";")[0]
        return self._on_gem5_alone(plan, reason, out)
