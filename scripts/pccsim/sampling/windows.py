"""Times windows on gem5, in batches that run side by side. Each starts from a snapshot."""

import json
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

from pccsim.config.values import Stage
from pccsim.engines import checkpoints, diagnose, forecast
from pccsim.engines.base import Plan
from pccsim.engines.gem5 import Gem5Engine, Spec
from pccsim.guest.report import read_text
from pccsim.sampling.points import Window
from pccsim.sampling.work import USER, Timed
from pccsim.support import cache, eviction, process, progress
from pccsim.support.errors import PccsimError

# Runs that go side by side share the host's cores among their windows.
_host_cores = threading.Semaphore(process.cores())
# The windows of a batch share one start of gem5.
_LARGEST_BATCH = 12


def _records(folder: Path) -> list[Spec]:
    return [json.loads(line) for line in read_text(folder / "windows.jsonl").splitlines()]


@dataclass(frozen=True)
class Timer:
    gem5: Gem5Engine
    plan: Plan
    parked: Path
    """The checkpoint that each snapshot is loaded into."""
    parts: int
    """How many pairs of work markers the region of interest has."""

    def _request(self, window: Window) -> Spec:
        sample = self.plan.config.sample
        request = {"work": window.work, "start": window.start, "parts": self.parts}
        return request | {"length": sample.window, "warmup": sample.warmup}

    def _simulate(self, batch: Sequence[Window], folder: Path) -> None:
        requests = []
        for number, window in enumerate(batch):
            files = f"files/{number}/guest/out"
            (folder / files).mkdir(parents=True)
            window.snapshot.restore_files(folder / f"files/{number}")
            requests.append(
                self._request(window) | {"snapshot": str(window.snapshot.file), "files": files}
            )
        quiet = replace(self.plan, title=None)
        outcome = self.gem5.resume(quiet, self.parked, batch[0].snapshot, folder, requests)
        diagnose.check_kernel(self.plan.config, outcome, folder)
        for name in ("boot", "guest", "files"):
            shutil.rmtree(folder / name)

    def _time(self, batch: Sequence[Window], plan_key: str, out: Path) -> list[Timed]:
        """Each batch is cached, so that a run that was stopped repeats none."""

        def make(folder: Path) -> None:
            with _host_cores:
                process.pause(0)  # another batch may have failed while this one waited
                self._simulate(batch, folder)

        each = [(w.snapshot.folder.name, w.snapshot.name, self._request(w)) for w in batch]
        key = cache.digest(self.parked.parent.name, each, plan_key)
        with eviction.leasing():
            try:
                checkpoints.copy_logs(checkpoints.entry("windows", key, make, out), out)
            except PccsimError as error:
                window = batch[min(len(_records(out)), len(batch) - 1)]
                name = "user instruction" if window.work == USER.units else window.work
                message = f"the window at {name} {window.start} failed: {error}"
                raise PccsimError(message, error.status) from None
        return [
            Timed(**record, weight=window.weight, start=window.start, stratum=window.stratum)
            for record, window in zip(_records(out), batch, strict=True)
        ]

    def time_all(self, windows: Sequence[Window], out: Path) -> list[Timed]:
        """Times them in parallel, and gathers gem5's files in `out`. One failure stops them all."""
        width = forecast.windows_at_once(self.plan.config)
        size = min(ceil(len(windows) / width / 2), _LARGEST_BATCH)
        batches = [windows[first : first + size] for first in range(0, len(windows), size)]
        folders = [out / f"windows/{number}" for number in range(len(batches))]
        key = cache.digest(checkpoints.key(self.plan, Stage.WINDOW), self.gem5.provenance())
        title = self.plan.title
        jobs = [partial(self._time, b, key, at) for b, at in zip(batches, folders, strict=True)]
        with progress.step(title and f"{title}: timing {len(windows)} windows") as report:
            timed = process.in_parallel(jobs, width, report)
        with (out / "stats.txt").open("wb") as stats:
            for folder in folders:
                stats.write((folder / "stats.txt").read_bytes())
                (folder / "stats.txt").unlink()
        for name in ("config.ini", "gem5.json", "gem5.log"):
            shutil.copyfile(folders[0] / name, out / name)
        return [window for batch in timed for window in batch]
