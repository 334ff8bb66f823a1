"""The sampled engine: QEMU runs and counts the whole region, and gem5 times windows of it."""

import json
import shutil
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from pccsim.config.changes import changed
from pccsim.config.settings import Config, Sample
from pccsim.engines import checkpoints, diagnose, forecast, snapshots
from pccsim.engines.base import Json, Plan
from pccsim.engines.checkpoints import EndedEarlyError
from pccsim.engines.gem5 import Gem5Engine
from pccsim.engines.qemu import QemuEngine
from pccsim.engines.snapshots import Snapshot
from pccsim.sampling import estimate, points, survey
from pccsim.support import cache, claims, eviction, process, progress
from pccsim.support.errors import PccsimError

# How far a policy's instruction count may stray from the survey's.
_DRIFT = 0.02
# Runs side by side share the computer's cores among their windows.
_slots = threading.Semaphore(process.cores())


class HandoffEngine:
    def __init__(self, binary: Path | None = None) -> None:
        self._gem5, self._qemu = Gem5Engine(binary), QemuEngine()

    def provenance(self) -> Json:
        return {**self._gem5.provenance(), **self._qemu.provenance()}

    def measures(self, config: Config, counter: str) -> bool:
        return self._qemu.measures(config, counter)

    def _time(self, plan: Plan, parked: Path, snapshot: Snapshot, window: Json, out: Path) -> Path:
        """One window's folder. It is cached, so that a stopped run repeats none."""

        def make(folder: Path) -> None:
            with _slots:
                process.pause(0)
                quiet = replace(plan, title=None)
                outcome = self._gem5.resume(quiet, parked, snapshot, folder, window)
            diagnose.check_kernel(plan.config, outcome, folder)
            for name in ("boot", "guest"):
                shutil.rmtree(folder / name)

        hardware = plan.config.model_dump(include={"machine", "cpu", "gem5"})
        place = [parked.parent.name, snapshot.folder.name, snapshot.record["name"]]
        with eviction.leasing():
            try:
                key = cache.digest(place, window, hardware)
                folder = checkpoints.stage("windows", key, make, out)
            except PccsimError as error:
                where = f"{window['account']} instruction {window['start']}"
                raise PccsimError(f"the window at {where} failed: {error}", error.status) from None
            checkpoints.copy_logs(folder, out)
        return out

    def _time_all(
        self,
        plan: Plan,
        parked: Path,
        windows: Sequence[tuple[Snapshot, str, int]],
        parts: int,
        out: Path,
    ) -> list[Json]:
        """Each window's counters. One failure fails them all."""
        sample = plan.config.sample
        lengths = {"length": sample.window, "warmup": sample.warmup, "parts": parts}
        jobs = [
            partial(
                self._time,
                plan,
                parked,
                snapshot,
                {"account": account, "start": start, **lengths},
                out / f"windows/{number}",
            )
            for number, (snapshot, account, start) in enumerate(windows)
        ]
        with progress.step(plan.title and f"{plan.title}: timing {len(jobs)} windows") as report:
            folders = process.in_parallel(jobs, forecast.windows_at_once(plan.config), report)
        with (out / "stats.txt").open("wb") as stats:
            for folder in folders:
                stats.write((folder / "stats.txt").read_bytes())
                (folder / "stats.txt").unlink()
        for name in ("config.ini", "gem5.json", "gem5.log"):
            shutil.copyfile(folders[0] / name, out / name)
        return [json.loads((folder / "engine.json").read_text())["window"] for folder in folders]

    def _sample(self, plan: Plan, out: Path) -> Json:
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
        outcome: Json = json.loads((folder / "engine.json").read_text())
        diagnose.check(config, outcome, out)
        if (out / "guest/out/rewritten").exists():
            raise points.UnplacedError(
                "the program read an --output file and then changed what it had read, and "
                "snapshots do not hold such files; set sample.method=gem5"
            )
        exact: Counter[str] = Counter()
        for core in outcome["region"]["cores"]:
            exact.update(core)
        at = {point: s for s in taken for point in s.record.get("user_points", ())}
        if abs(exact["instructions"] / length - 1) > _DRIFT or any(p not in at for _, p in wanted):
            raise points.UnplacedError(
                f"the region ran {exact['instructions']} instructions, and {length} under base, so "
                "windows cannot fall at the same points; set sample.method=gem5"
            )

        windows = [(at[point], "user", s) for (_, point), s in zip(wanted, starts, strict=True)]
        weights = {}
        for account in points.NOTABLE:
            total = round(estimate.size(exact, account))
            chosen = points.kernel_windows(taken, account, total, length, len(starts) // 3)
            windows += [(s, account, s.record[account]) for s, _ in chosen]
            weights[account] = [weight for _, weight in chosen]
        timed = self._time_all(plan, parked, windows, outcome["region"]["parts"], out)

        rest = iter(timed)
        users = [(stratum.share, list(islice(rest, len(stratum.starts)))) for stratum in strata]
        own = {a: estimate.Windows(a, list(islice(rest, len(w))), w) for a, w in weights.items()}
        cores = config.machine.cores
        timing, sampling = estimate.estimate(users, own["kernel"], own["policy"], exact, cores)
        user = timed[: len(starts)]
        sums = ("instructions", "kernel_ops", "walks", "wrong_path_walks")
        sampling |= {
            "method": "handoff",
            "estimated": sorted(timing),
            "period": length // len(starts),
            "windows": len(starts),
            **{f"{account}_windows": len(each) for account, each in weights.items()},
            **{f"window_{name}": sum(window[name] for window in user) for name in sums},
            "policy_ops": timing["policy_ops"] + timing["scan_ops"],
            "policy_ops_in_detail": sum(w["policy_ops"] + w["scan_ops"] for w in timed),
            "shares": [stratum.share for stratum in strata],
            "starts": [stratum.starts for stratum in strata],
            "spaces": estimate.by_space(users, outcome["region"]["spaces"]),
            "workloads": estimate.by_workload(users, outcome["region"]["workloads"]),
        }
        host = {
            **outcome["host"],
            "qemu_region_seconds": outcome["host"]["region_seconds"],
            "survey_seconds": found.seconds,
            "region_seconds": round(time.monotonic() - begun, 3),
        }
        return {**outcome, "timing": timing, "sampling": sampling, "host": host}

    def simulate(self, plan: Plan, out: Path) -> Json:
        try:
            return self._sample(plan, out)
        except EndedEarlyError as early:
            return early.outcome
        except points.UnplacedError as error:
            if not plan.config.sample.fall_back:
                raise
            progress.console.print(f"Sampling on gem5 alone: {str(error).partition(';')[0]}")
        for path in out.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != claims.MARKER:
                path.unlink()
        sample = plan.config.sample
        window = sample.window if sample.period else min(sample.window, Sample().window)
        alone = changed(plan.config, {"sample.method": "gem5", "sample.window": window})
        return self._gem5.simulate(replace(plan, config=alone), out)
