"""The commands that make or present many runs: sweep, report, validate and benchmark."""

from pathlib import Path
from typing import Annotated

import typer

from pccsim import api
from pccsim.commands import options as o
from pccsim.commands import tables
from pccsim.studies import sweep as sweeping
from pccsim.support import process
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES
from pccsim.validation import scorecard, speed, suite

_SHIPPED = SOURCES / "configs" / "studies"
_FAILURES_SHOWN = 5
_NO_RESULT = "it left no result; the disk may be full, or Slurm may have ended its job"


def _study(name: str) -> Path:
    shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
    if Path(name).suffix or Path(name).is_file():
        return Path(name)
    if name not in shipped:
        raise unknown("study", name, shipped)
    return shipped[name]


def sweep(
    study: Annotated[str, typer.Argument(help="A TOML file, or a shipped study's name.")],
    out: Annotated[Path | None, typer.Option(help="A new folder, or one to carry on in.")] = None,
    size: Annotated[str | None, typer.Option(help="One of the study's other sizes.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the runs.")] = False,
    executor: Annotated[str, typer.Option(help="local or slurm.")] = "local",
    partition: Annotated[str | None, typer.Option(help="Slurm's partition.")] = None,
    account: Annotated[str | None, typer.Option(help="Slurm's account.")] = None,
    minutes: Annotated[int, typer.Option(min=1, help="Each Slurm job's time limit.")] = 720,
    gem5: o.Gem5 = None,
    jobs: o.Jobs = None,
) -> None:
    """Run a study: a grid or a list of settings."""
    if executor not in ("local", "slurm"):
        raise unknown("executor", executor, ("local", "slurm"))
    if dry_run:
        shown, sentence = sweeping.preview(_study(study), out, size, gem5)
        tables.show(["run", "engine", "time", "GiB"], shown)
        print(sentence)
        return
    slurm = api.Slurm(partition, account, minutes, jobs or 256) if executor == "slurm" else None
    out = out or o.new_folder("sweep")
    rows = api.sweep(_study(study), out, size=size, gem5=gem5, jobs=jobs, slurm=slurm)
    failed = [row for row in rows if row["status"] != "ok"]
    print(f"{len(rows) - len(failed)} runs are in {out / 'runs.csv'}. `pccsim report` draws them.")
    for row in failed[:_FAILURES_SHOWN]:
        print(f"{out / 'runs' / row['run']}: {row.get('error', _NO_RESULT)}")
    if failed:
        raise PccsimError(f"{len(failed)} runs failed; the same command tries them again")


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Of a sweep, a compare or a run.")],
    out: Annotated[Path | None, typer.Option(help="Default: DIR/report.")] = None,
    titles: Annotated[
        bool, typer.Option(help="Without them, the captions name the engine.")
    ] = True,
) -> None:
    """Make an HTML page, PDF and PNG figures, and a CSV."""
    print(f"The report is {api.report(folder, out, titles=titles)}")


def validate(
    out: Annotated[Path, typer.Option(help="A new folder, or one to carry on in.")],
    only: Annotated[
        list[str] | None, typer.Option(help=f"Any of: {', '.join(suite.SECTIONS)}.")
    ] = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Put these sections in the checkout's results.")
    ] = False,
    program: Annotated[
        list[str] | None,
        typer.Option(help="A command line to time natively and on --machine. Repeat for more."),
    ] = None,
    machine: Annotated[
        str | None, typer.Option(help="The file that `pccsim calibrate` wrote for this computer.")
    ] = None,
    gem5: o.Gem5 = None,
    jobs: o.Jobs = None,
) -> None:
    """Make the validation page. All of it takes about two hours on two cores."""
    if bool(program) != bool(machine):
        raise PccsimError("--program and --machine need each other")
    own = scorecard.on_host(machine, program) if machine and program else None
    print(suite.validate(only or [], out, gem5, jobs or process.cores(), own))
    if publish:
        suite.publish(out, SOURCES)


def benchmark(
    graph: Annotated[str, typer.Option(help="kron:SCALE.")] = "kron:18",
    gem5: o.Gem5 = None,
    out: o.Out = None,
    against: Annotated[
        list[Path] | None, typer.Option(help="Another build of gem5 to compare. Repeat for more.")
    ] = None,
    release: Annotated[
        Path | None, typer.Option(help="An earlier checkout of pccsim to compare with.")
    ] = None,
    programs: Annotated[
        bool, typer.Option("--programs", help="Time only programs that are not ours.")
    ] = False,
    growth: Annotated[
        int | None, typer.Option(min=18, help="Time sampled runs from kron:18 up to this scale.")
    ] = None,
) -> None:
    """Measure both engines' host time and memory."""
    out = out or o.new_folder("benchmark")
    if not programs:
        print(speed.benchmark(graph, out, gem5, against or [], release=release, growth=growth))
    elif against or growth:
        raise PccsimError("--programs cannot go with --against or --growth")
    else:
        print(speed.of_programs(out, gem5, release))
