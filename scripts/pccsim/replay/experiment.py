"""Times a program on the host with and without a run's promotions, and says what that shows."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path, PurePosixPath
from statistics import median
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from pccsim.guest import programs
from pccsim.replay import confinement, counters, ptrace, regions, trial
from pccsim.replay.trial import Call, Command, Trial
from pccsim.results.files import Result
from pccsim.results.run import Provenance
from pccsim.sampling.intervals import paired_speedup
from pccsim.studies import table
from pccsim.support import cache, progress, versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import THP_SETTING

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
    provenance: Provenance = Field(default_factory=dict)
    """The pccsim that replayed the run. result.json names the one that simulated it."""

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
    if len(config.started) > 1 or config.image or first.skip or first.measure:
        raise PccsimError(
            "a replay needs one workload, with no client, disk image, skip or measure"
        )


def _check_ours(file: Path) -> None:
    if file.is_symlink() or file.exists():
        try:
            Replay.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            raise PccsimError(f"{file} is not a replay of pccsim's; move it away") from None


def _promotions(result: Result) -> list[regions.Promotion]:
    if found := regions.promotions(result):
        return found
    if result.run.totals.peak_huge_bytes:
        raise PccsimError(
            "the run promoted no 2MB region, so it has nothing to replay: its huge pages came from "
            "faults, khugepaged or a pool, which log no list, or were 1GB pages"
        )
    raise PccsimError(
        f"the run promoted nothing under {result.config.policy}, so it has nothing to replay"
    )


def _command(result: Result, scratch: Path) -> Command:
    """The program runs in an empty folder, beside its inputs, which it cannot change."""
    config, confined = result.config, confinement.version() > 1
    (program,), _ = programs.prepare(config)
    on_host = {f"{programs.SHARED}/{name}": path for name, path in program.files.items()}
    folder, temporary = scratch / "work", scratch / "tmp"
    if program.tree:
        shutil.copytree(on_host[program.tree], folder)
    folder.mkdir(exist_ok=True)
    temporary.mkdir()
    for path in map(PurePosixPath, [*program.inputs, *map(str, program.folders)]):
        if path.is_relative_to(program.folder):
            place, shared = folder / path.relative_to(program.folder), program.inputs.get(str(path))
            (place.parent if shared else place).mkdir(parents=True, exist_ok=True)
            if shared and place == folder:
                raise PccsimError("the run's whole working folder is an input; name its files")
            if shared and confined:
                place.symlink_to(on_host[shared])
            elif shared:
                (shutil.copytree if on_host[shared].is_dir() else shutil.copy)(
                    on_host[shared], place
                )
    home = config.workloads[0].environment.get("HOME", str(temporary))
    users = [result.folder, Path(program.folder), *on_host.values()]
    return Command(
        [str(on_host.get(word, word)) for word in program.argv],
        {"TMPDIR": str(temporary), **program.environment, "HOME": home},
        folder,
        Path(on_host.get(program.stdin, program.stdin)),
        scratch / "log",
        config.workloads[0].region == "markers",
        config.workloads[0].status,
        config.limits,
        [scratch, *confinement.temporary_folders(users)] if confined else None,
    )


@contextmanager
def _tracer() -> Iterator[Executor]:
    """A process for the trials, which ends with this block even if a trial does not."""
    with ProcessPoolExecutor(1, get_context("spawn"), ptrace.die_with_parent) as pool:
        try:
            pid = pool.submit(os.getpid).result()
            try:
                yield pool
            except KeyboardInterrupt:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
        except BrokenExecutor:
            raise PccsimError(
                "the process that traces the program was killed, perhaps for want of memory"
            ) from None


def simulated_speedup(folder: Path) -> float | None:
    """It needs the base run of the comparison or the study that the run is part of."""
    folder = folder.resolve()
    around = folder.parents[1] if folder.parent.name == "runs" else folder.parent
    with suppress(PccsimError):
        for entry in table.read(around).entries:
            if entry.result and entry.result.folder == folder and "speedup" in entry.row:
                return float(entry.row["speedup"])
    return None


def _check_layout(checked: Trial, promotions: int) -> None:
    if checked.unmatched > _MOST_UNMATCHED * promotions:
        raise PccsimError(
            f"the program lays its memory out differently on the host: {checked.unmatched} of the "
            f"{promotions} regions are in no mapping of the guest's start or length"
        )
    if not any(call.confirmed for call in checked.calls):
        errors = ", ".join(sorted({call.error for call in checked.calls if call.error}))
        raise PccsimError(
            f"no region became a huge page on the host ({errors or 'the program ended first'})"
        )


def replay(folder: Path, repeats: int) -> Replay:
    """Also writes replay.json in the run's folder."""
    result = Result.load(folder)
    _check_run(result)
    promotions, file = _promotions(result), result.folder / "replay.json"
    _check_ours(file)
    check_host()
    # The tracer ends first, so that nothing is still writing when the scratch folder is removed.
    with (
        tempfile.TemporaryDirectory(prefix="pccsim-", ignore_cleanup_errors=True) as scratch,
        _tracer() as tracer,
        progress.step("Replaying on the host") as report,
    ):
        pace, known = ("seconds", 1.0), set[regions.Extent]()

        def run(*, promoting: bool, confirm: bool = False) -> Trial:
            own, wanted = Path(tempfile.mkdtemp(dir=scratch)), promotions * promoting
            job = tracer.submit(
                trial.run, _command(result, own), wanted, pace, known, confirm=confirm
            )
            done = job.result()
            shutil.rmtree(own, ignore_errors=True)
            return done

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
            pace = (unit, median(each.get(unit) or pace[1] for each in trials[False]))
            report((pair + 1) / repeats)

    timed = [*trials[False], *trials[True]]
    for name in counters.EVENTS.keys() - counters.measured_events(timed):
        for counts in timed:
            counts.pop(name, None)
    ratio, low, high = paired_speedup(
        *([each["seconds"] for each in trials[p]] for p in (False, True))
    )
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
        provenance={**versions.stamp()},
    )
    cache.write_atomically(file, found.model_dump_json(indent=1) + "\n")
    return found
