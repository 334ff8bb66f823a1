"""The public Python interface, through which the command line also works.

Every failure that a user can fix is raised as a PccsimError. What only one function needs is
imported there, so that a single run starts soon.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pccsim.build import packages
from pccsim.calibration import machine_file
from pccsim.calibration.findings import Finding
from pccsim.config.changes import changed
from pccsim.engines import interactive
from pccsim.features import Config
from pccsim.inputs.attachments import Attachments
from pccsim.results.files import Result
from pccsim.runs import compare as comparing
from pccsim.runs import runner
from pccsim.runs.choices import configure
from pccsim.runs.resolve import resolve
from pccsim.schema.metrics import Row
from pccsim.studies import executors
from pccsim.studies.executors import Slurm
from pccsim.support import process
from pccsim.support.errors import PccsimError
from pccsim.support.progress import console

if TYPE_CHECKING:
    import pandas

__all__ = [
    "Attachments",
    "Config",
    "PccsimError",
    "Result",
    "Slurm",
    "calibrate",
    "changed",
    "compare",
    "configure",
    "dataframe",
    "load",
    "report",
    "rerun",
    "resolve",
    "run",
    "shell",
    "sweep",
]


def run(config: Config, out: Path | str, *, gem5: Path | None = None, gdb: bool = False) -> Result:
    """Runs in the new folder `out`. A failure is recorded there, and raised."""
    if gdb and config.sample.enabled:
        raise PccsimError("--gdb needs one simulator from start to end, so leave --sample out")
    with interactive.session(gdb=gdb, shell=False) as connect:
        return Result(Path(out), runner.run(config, Path(out), gem5=gem5, attend=connect))


def shell_command(settings: Mapping[str, object]) -> list[str]:
    """The image's own shell, or else this computer's BusyBox."""
    if settings.get("image"):
        return ["/bin/sh", "-i"]
    packages.require(["busybox-static"])
    return ["/bin/busybox", "sh", "-i"]


def shell(
    config: Config, out: Path | str, *, gem5: Path | None = None, gdb: bool = False
) -> Result:
    """Runs the first workload on the guest's serial port, which this terminal then shows."""
    with interactive.session(gdb=gdb, shell=True) as connect:
        data = runner.run(config, Path(out), gem5=gem5, attend=connect, interactive=True)
    return Result(Path(out), data)


def load(path: Path | str) -> Result:
    """Opens a result, given the run's folder or its result.json."""
    return Result.load(path)


def rerun(
    path: Path | str, out: Path | str, *, gem5: Path | None = None, gdb: bool = False
) -> Result:
    """Runs a result's settings again, and says what else has changed since."""
    old = load(path)
    new = run(old.config, out, gem5=gem5, gdb=gdb)
    before, after = old.run.provenance, new.run.provenance
    if unlike := [name for name in before if before[name] != after.get(name)]:
        console.print(f"These differ from the first run's: {', '.join(unlike)}")
    return new


def compare(
    configs: Sequence[Config],
    out: Path | str,
    *,
    gem5: Path | None = None,
    jobs: int | None = None,
    fit: Collection[str] = (),
) -> list[Row]:
    """Runs each config in a folder of `out`, and returns the rows of compare.csv.

    The configs must have the same workloads and machine. `fit` may name pcc.interval and
    machine.memory, to have them chosen to suit your own program. If a policy fails, the others
    still run and the files are written. The error that is then raised has the table as `rows`.
    """
    return comparing.compare(configs, Path(out), gem5, jobs or process.cores(), fit)


def sweep(
    study: Path | str,
    out: Path | str,
    *,
    size: str | None = None,
    gem5: Path | None = None,
    jobs: int | None = None,
    slurm: Slurm | None = None,
) -> list[Row]:
    """Runs whatever `out` lacks of a study, and returns the rows of its runs.csv."""
    from pccsim.studies import runs as study_runs
    from pccsim.studies import sweep as sweeping

    executor = slurm or executors.Local(jobs or process.cores())
    while True:
        rows = sweeping.sweep(Path(study), Path(out), size, gem5, executor)
        if not study_runs.needs_larger_machine(Path(out)):
            return rows
        console.print("A run had too little guest memory; trying its comparison with more.")


def report(folder: Path | str, out: Path | str | None = None, *, titles: bool = True) -> Path:
    """Writes the report of a study, a comparison or a run, and returns its page.

    Without `titles`, what each figure's title would say is in its caption.
    """
    from pccsim.reports import page

    return page.write(Path(folder), Path(out or Path(folder, "report")), titles=titles)


def calibrate(
    out: Path | str, *, preset: str | None = None, seconds: float = machine_file.SECONDS
) -> list[Finding]:
    """Measures this computer, writes the new machine file `out`, and returns each figure."""
    return machine_file.calibrate(Path(out), preset, seconds)


def dataframe(folder: Path | str) -> "pandas.DataFrame":
    """A row for each run under `folder`."""
    from pccsim.studies import table

    try:
        import pandas
    except ImportError:
        raise PccsimError("this needs pandas; install it beside pccsim") from None
    return pandas.DataFrame([entry.row for entry in table.read(Path(folder)).entries])
