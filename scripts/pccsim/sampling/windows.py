"""Times windows on gem5, in batches that run side by side. Each starts from a snapshot."""

import json
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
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
_PILOT_WINDOW = 10_000


def _records(folder: Path) -> list[Spec]:
    return [json.loads(line) for line in read_text(folder / "windows.jsonl").splitlines()]


def _placed(record: Spec, window: Window) -> Timed:
    free = _placed(record["free"], window) if "free" in record else None
    fields: Spec = {**record, "free": free}
    return Timed(**fields, weight=window.weight, start=window.start, stratum=window.stratum)


@dataclass(frozen=True)
class Timer:
    gem5: Gem5Engine
    plan: Plan
    parked: Path
    """The checkpoint that each snapshot is loaded into."""
    parts: int
    """How many pairs of work markers the region of interest has."""
    out: Path
    pilot: bool = False
    """The windows serve only to set the pace of another pass."""
    _timed: dict[tuple[str, int], Spec] = field(default_factory=dict)
    """What gem5 counted in each window so far, by its kind of work and its start."""

    def _request(self, window: Window) -> Spec:
        """Only the first windows are checked and timed twice, and not those added later."""
        sample, first = self.plan.config.sample, not (self._timed or self.pilot)
        return {
            "work": window.work,
            "start": window.start,
            "parts": self.parts,
            "length": min(sample.window, _PILOT_WINDOW) if self.pilot else sample.window,
            "warmup": sample.warmup,
            "twice": sample.twice and first,
            "check": window.work == USER.units and first,
        }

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

    def _time(self, batch: Sequence[Window], plan_key: str, out: Path) -> list[Spec]:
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
        return _records(out)

    def _time_new(self, windows: Sequence[Window]) -> None:
        """Times them in parallel, and gathers gem5's files. One failure stops them all."""
        width, out = forecast.windows_at_once(self.plan.config), self.out
        size = ceil(len(windows) / width / ceil(len(windows) / width / _LARGEST_BATCH))
        batches = {
            out / f"windows/{len(self._timed) + first}": windows[first : first + size]
            for first in range(0, len(windows), size)
        }
        key = cache.digest(checkpoints.key(self.plan, Stage.WINDOW), self.gem5.provenance())
        jobs = [partial(self._time, batch, key, folder) for folder, batch in batches.items()]
        title = self.plan.title and f"{self.plan.title}: timing {len(windows)} windows"
        with progress.step(title) as report:
            records = chain(*process.in_parallel(jobs, width, report))
        self._timed.update(zip(((w.work, w.start) for w in windows), records, strict=True))
        with (out / "stats.txt").open("ab") as stats:
            for folder in batches:
                stats.write((folder / "stats.txt").read_bytes())
                (folder / "stats.txt").unlink()
        for name in ("config.ini", "gem5.json", "gem5.log"):
            shutil.copyfile(next(iter(batches)) / name, out / name)

    def time(self, windows: Sequence[Window]) -> list[Timed]:
        """A window that an earlier call had is not simulated again."""
        if new := {(w.work, w.start): w for w in windows if (w.work, w.start) not in self._timed}:
            self._time_new(list(new.values()))
        return [_placed(self._timed[w.work, w.start], w) for w in windows]
