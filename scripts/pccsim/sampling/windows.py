"""Times windows on gem5, each in a process of its own that starts from one of QEMU's snapshots."""

import json
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pccsim.config.values import Stage
from pccsim.engines import checkpoints, diagnose, forecast
from pccsim.engines.base import Plan
from pccsim.engines.gem5 import Gem5Engine
from pccsim.sampling.points import Window
from pccsim.sampling.work import Timed
from pccsim.support import cache, eviction, process, progress
from pccsim.support.errors import PccsimError

# Runs that go side by side share the host's cores among their windows.
_host_cores = threading.Semaphore(process.cores())


@dataclass(frozen=True)
class Timer:
    gem5: Gem5Engine
    plan: Plan
    parked: Path
    """The checkpoint that each snapshot is loaded into."""
    parts: int
    """How many pairs of work markers the region of interest has."""

    def _time(self, window: Window, plan_key: str, out: Path) -> Timed:
        """Each window is cached, so that a run that was stopped repeats none."""
        sample, snapshot = self.plan.config.sample, window.snapshot
        request = {"work": window.work, "start": window.start, "parts": self.parts}
        request |= {"length": sample.window, "warmup": sample.warmup}

        def make(folder: Path) -> None:
            with _host_cores:
                process.pause(0)  # another window may have failed while this one waited
                quiet = replace(self.plan, title=None)
                outcome = self.gem5.resume(quiet, self.parked, snapshot, folder, request)
            diagnose.check_kernel(self.plan.config, outcome, folder)
            for name in ("boot", "guest"):
                shutil.rmtree(folder / name)

        origin = [self.parked.parent.name, snapshot.folder.name, snapshot.name]
        key = cache.digest(origin, request, plan_key)
        with eviction.leasing():
            try:
                checkpoints.copy_logs(checkpoints.entry("windows", key, make, out), out)
            except PccsimError as error:
                name = "user instruction" if window.work == "instructions" else window.work
                where = f"{name} {window.start}"
                raise PccsimError(f"the window at {where} failed: {error}", error.status) from None
        record = json.loads((out / "engine.json").read_text())["window"]
        return Timed(**record, weight=window.weight, start=window.start, stratum=window.stratum)

    def time_all(self, windows: Sequence[Window], out: Path) -> list[Timed]:
        """Times them in parallel, and gathers gem5's files in `out`. One failure stops them all."""
        folders = [out / f"windows/{number}" for number in range(len(windows))]
        key, title = checkpoints.key(self.plan, Stage.WINDOW), self.plan.title
        jobs = [partial(self._time, w, key, at) for w, at in zip(windows, folders, strict=True)]
        with progress.step(title and f"{title}: timing {len(jobs)} windows") as report:
            timed = process.in_parallel(jobs, forecast.windows_at_once(self.plan.config), report)
        with (out / "stats.txt").open("wb") as stats:
            for folder in folders:
                stats.write((folder / "stats.txt").read_bytes())
                (folder / "stats.txt").unlink()
        for name in ("config.ini", "gem5.json", "gem5.log"):
            shutil.copyfile(folders[0] / name, out / name)
        return timed
