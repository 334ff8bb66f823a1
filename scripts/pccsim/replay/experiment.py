"""Times a program on the host with and without a run's promotions, and says what that shows."""

import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from math import exp, log, sqrt
from multiprocessing import get_context
from pathlib import Path, PurePosixPath
from statistics import mean, median, stdev
from typing import Literal

from pydantic import BaseModel
from scipy import stats

from pccsim.config.settings import Config
from pccsim.guest import programs
from pccsim.replay import ptrace, regions, trial
from pccsim.replay.trial import Call, Command, Trial
from pccsim.runs.results import Result
from pccsim.studies import table
from pccsim.support import cache, progress
from pccsim.support.errors import PccsimError

THP_SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
# If more than this share of the promotions find no mapping, the host's layout is another one.
_MOST_UNMATCHED = 0.1


class Replay(BaseModel):
    """The contents of replay.json."""

    verdict: Literal["faster", "slower", "cannot tell"]
    speedup: float | None
    """The geometric mean over the pairs of trials. There is none if the host cannot tell."""
    interval: tuple[float, float]
    """The 95% interval of the speedup."""
    simulated_speedup: float | None
    paced_by: str
    virtual_machine: bool
    promotions: int
    calls: list[Call]
    """Those of the untimed trial, which checks each in smaps."""
    base: list[dict[str, float]]
    replayed: list[dict[str, float]]
    """Each timed trial's seconds and counters, and here also the calls that succeeded."""

    @property
    def confirmed(self) -> int:
        return sum(bool(call.confirmed) for call in self.calls)


def check_host() -> None:
    if ptrace.libc.madvise(None, 0, trial.MADV_COLLAPSE) or not THP_SETTING.exists():
        raise PccsimError("this host has no MADV_COLLAPSE, which came in Linux 6.1 and needs THP")
    if "[always]" in THP_SETTING.read_text():
        raise PccsimError(
            f"{THP_SETTING} is `always`, so the host gives huge pages with no replay too. A replay "
            "needs `madvise` or `never`, and pccsim changes no setting of the host's"
        )


def _check_run(result: Result) -> None:
    if result.status != "ok":
        raise PccsimError(f"the run in {result.folder} failed, so it has nothing to replay")
    config, first = result.config, result.config.workloads[0]
    if len(config.workloads) > 1 or config.image or first.skip or first.measure:
        raise PccsimError("a replay needs one workload, with no disk image, skip or measure")


def _command(config: Config, scratch: Path) -> Command:
    """The program runs in an empty folder, beside links to its inputs."""
    (program,), _ = programs.prepare(config)
    on_host = {f"{programs.SHARED}/{name}": path for name, path in program.files.items()}
    folder = scratch / "work"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in map(PurePosixPath, [*program.inputs, *map(str, program.folders)]):
        if path.is_relative_to(program.folder):
            place, shared = folder / path.relative_to(program.folder), program.inputs.get(str(path))
            (place.parent if shared else place).mkdir(parents=True, exist_ok=True)
            if shared and place == folder:
                raise PccsimError("the run's whole working folder is an input; name its files")
            if shared:
                place.symlink_to(on_host[shared])
    return Command(
        [str(on_host.get(word, word)) for word in program.argv],
        program.environment,
        folder,
        Path(on_host.get(program.stdin, program.stdin)),
        scratch / "log",
        config.workloads[0].region == "markers",
    )


def simulated_speedup(folder: Path) -> float | None:
    """It needs the base run of the comparison or the study that the run is part of."""
    folder = folder.resolve()
    around = folder.parents[1] if folder.parent.name == "runs" else folder.parent
    with suppress(PccsimError):
        for entry in table.read(around).entries:
            if entry.result and entry.result.folder == folder and "speedup" in entry.row:
                return float(entry.row["speedup"])
    return None


def speedup(base: list[float], replayed: list[float]) -> tuple[float, float, float]:
    """The geometric mean of the pairs' ratios, and the ends of its 95% interval."""
    logs = [log(a / b) for a, b in zip(base, replayed, strict=True)]
    margin = stats.t.ppf(0.975, len(logs) - 1) * stdev(logs) / sqrt(len(logs))
    return exp(mean(logs)), exp(mean(logs) - margin), exp(mean(logs) + margin)


def _check_layout(checked: Trial, promotions: int) -> None:
    if checked.unmatched > _MOST_UNMATCHED * promotions:
        raise PccsimError(
            f"the program lays its memory out differently on the host: {checked.unmatched} of the "
            f"{promotions} regions are in no mapping of the guest's start or length"
        )
    if promotions and not any(call.confirmed for call in checked.calls):
        errors = ", ".join(sorted({call.error for call in checked.calls if call.error}))
        raise PccsimError(
            f"no region became a huge page on the host ({errors or 'the program ended first'})"
        )


def replay(folder: Path, repeats: int) -> Replay:
    """Also writes replay.json in the run's folder."""
    result = Result.load(folder)
    _check_run(result)
    check_host()
    promotions = regions.promotions(result)
    if not promotions and result.run.totals.peak_huge_bytes:
        raise PccsimError("the run's huge pages came from faults or khugepaged, which log no list")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn")) as tracer,
        progress.step("Replaying on the host") as report,
    ):
        pace, known = ("seconds", 1.0), set[regions.Extent]()

        def run(*, promoting: bool, confirm: bool = False) -> Trial:
            command, wanted = _command(result.config, Path(scratch)), promotions * promoting
            return tracer.submit(trial.run, command, wanted, pace, known, confirm=confirm).result()

        known = run(promoting=False, confirm=True).extents
        first = run(promoting=False).counts
        if not first.get("seconds"):
            raise PccsimError("on the host, the program reached no work marker")
        unit = "instructions" if first.get("instructions") else "seconds"
        pace = (unit, first[unit])
        checked = run(promoting=True, confirm=True)
        _check_layout(checked, len(promotions))
        trials: dict[bool, list[dict[str, float]]] = {False: [], True: []}
        for pair in range(repeats):
            for promoting in (bool(pair % 2), not pair % 2):
                done = run(promoting=promoting)
                succeeded = {"promotions": sum(not call.error for call in done.calls)}
                trials[promoting].append(done.counts | succeeded)
            pace = (unit, median(each[unit] for each in trials[False]))
            report((pair + 1) / repeats)

    ratio, low, high = speedup(*([each["seconds"] for each in trials[p]] for p in (False, True)))
    found = Replay(
        verdict="faster" if low > 1 else "slower" if high < 1 else "cannot tell",
        speedup=None if low <= 1 <= high else ratio,
        interval=(low, high),
        simulated_speedup=simulated_speedup(result.folder),
        paced_by=unit,
        virtual_machine=" hypervisor" in Path("/proc/cpuinfo").read_text(),
        promotions=len(promotions),
        calls=checked.calls,
        base=trials[False],
        replayed=trials[True],
    )
    cache.write_atomically(result.folder / "replay.json", found.model_dump_json(indent=1) + "\n")
    return found
