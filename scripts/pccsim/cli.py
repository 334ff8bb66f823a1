"""The command line."""

import io
import signal
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from pccsim import __version__, graph_cli, policies, process, runner, tables, workloads
from pccsim import compare as comparing
from pccsim import doctor as examining
from pccsim.build import gem5 as gem5_build
from pccsim.config import files
from pccsim.config.attachments import Attachments
from pccsim.config.resolve import describe, parse_settings, resolve
from pccsim.config.settings import Config
from pccsim.errors import PccsimError
from pccsim.progress import console
from pccsim.validation import speed, suite

app = typer.Typer(
    help="Simulates the Promotion Candidate Cache under a real Linux, on gem5 or QEMU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(graph_cli.app, name="graph")

Engine = Annotated[str | None, typer.Option(help="gem5 or qemu; gem5 if one is configured.")]
Gem5 = Annotated[Path | None, typer.Option(help="Your gem5.opt, in its build folder.")]
Machine = Annotated[str, typer.Option(help="A preset, or your own TOML file.")]
Workloads = Annotated[
    list[str] | None,
    typer.Option(help="NAME or NAME:KEY=VALUE,...; repeat it for several processes. Default: bfs."),
]
Graph = Annotated[
    str | None, typer.Option(help="kron:SCALE, uniform:SCALE or a file. Default: kron:21.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="See `pccsim settings`.")
]
Sample = Annotated[
    bool, typer.Option("--sample", help="Time windows only; on O3 unless cpu is set.")
]
Out = Annotated[Path | None, typer.Option(help="A new folder. Default: one under pccsim-out.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Runs at once. Default: one for each core.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="PATH", help="A file or folder that your program reads."),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option("--output", metavar="PATH", help="A file that it writes, to bring back."),
]
Stdin = Annotated[str | None, typer.Option(metavar="FILE", help="Its standard input.")]
Env = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Its environment.")]
Command = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- PROGRAM ARGS]", help="Your own x86-64 Linux program."),
]


def _engine(name: str | None, gem5: Path | None, settings: dict[str, object]) -> str:
    timed = settings.get("cpu", "atomic") != "atomic"
    return name or ("gem5" if timed or gem5_build.named(gem5) else "qemu")


def _settings(texts: list[str] | None, sample: bool) -> dict[str, object]:
    defaults = {"sample.enabled": True, "cpu": "o3"} if sample else {}
    return {**defaults, **parse_settings(texts or [])}


def _new_folder(label: str) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    names = (Path("pccsim-out", stem + (f"-{n}" if n else "")) for n in range(1000))
    return next(path for path in names if not path.exists())


@app.command()
def run(
    command: Command = None,
    engine: Engine = None,
    gem5: Gem5 = None,
    machine: Machine = "haswell",
    policy: Annotated[str, typer.Option(help="See `pccsim list`.")] = "pcc",
    workload: Workloads = None,
    graph: Graph = None,
    texts: Settings = None,
    sample: Sample = False,
    inputs: Inputs = None,
    outputs: Outputs = None,
    stdin: Stdin = None,
    env: Env = None,
    out: Out = None,
) -> None:
    """Run a workload under one policy."""
    settings = _settings(texts, sample)
    config = resolve(
        engine=_engine(engine, gem5, settings),
        policy=policy,
        machine=machine,
        workload=workload or (),
        graph=graph,
        command=command or (),
        attachments=Attachments(inputs or (), outputs or (), stdin, env or ()),
        settings=settings,
    )
    out = out or _new_folder(policy)
    result = runner.run(config, out, gem5=gem5)
    print(f"{policy}: {comparing.caption(config)}")
    tables.summary(result)
    print(f"Everything is in {out / 'result.json'}")


@app.command()
def compare(
    command: Command = None,
    engine: Engine = None,
    gem5: Gem5 = None,
    machine: Machine = "haswell",
    policy: Annotated[
        list[str] | None,
        typer.Option(help=f"Repeat it, or use commas. Default: {','.join(comparing.POLICIES)}."),
    ] = None,
    workload: Workloads = None,
    graph: Graph = None,
    texts: Settings = None,
    sample: Sample = False,
    inputs: Inputs = None,
    outputs: Outputs = None,
    stdin: Stdin = None,
    env: Env = None,
    out: Out = None,
    jobs: Jobs = None,
) -> None:
    """Run a workload under several policies, as a table and a plot.

    Memory is 90% fragmented unless os.budget or os.fragmentation is set.
    """
    settings = _settings(texts, sample)
    if "os.budget" not in settings:
        settings.setdefault("os.fragmentation", comparing.FRAGMENTATION)
    configs: list[Config] = [
        resolve(
            engine=_engine(engine, gem5, settings),
            policy=name.strip(),
            machine=machine,
            workload=workload or (),
            graph=graph,
            command=command or (),
            attachments=Attachments(inputs or (), outputs or (), stdin, env or ()),
            settings=settings,
        )
        for name in ",".join(policy or comparing.POLICIES).split(",")
    ]
    out = out or _new_folder("compare")
    rows = comparing.compare(configs, out, gem5, jobs or process.cores())
    print(comparing.caption(configs[0]))
    tables.comparison(rows)
    print(f"The plot is {out / 'compare.svg'}, beside compare.csv and each run's folder.")


@app.command()
def validate(
    out: Annotated[Path, typer.Option(help="A new folder, or one to carry on in.")],
    only: Annotated[
        list[str] | None, typer.Option(help=f"Any of: {', '.join(suite.SECTIONS)}.")
    ] = None,
    gem5: Gem5 = None,
    jobs: Jobs = None,
) -> None:
    """Make the validation page. All of it takes about 90 minutes on two cores."""
    print(suite.validate(only or [], out, gem5, jobs or process.cores()))


@app.command()
def benchmark(
    graph: Annotated[str, typer.Option(help="kron:SCALE.")] = "kron:18",
    gem5: Gem5 = None,
    out: Out = None,
) -> None:
    """Measure both engines' host time and memory."""
    print(speed.benchmark(graph, out or _new_folder("benchmark"), gem5))


@app.command()
def settings(machine: Machine = "haswell") -> None:
    """Show every setting and its default."""
    rows = []
    for name, value, meaning in describe(resolve(machine=machine)):
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        if value is None or isinstance(value, bool):
            text = text.lower()
        rows.append([name, text, meaning])
    tables.show(["setting", "default", "meaning"], rows)


@app.command("list")
def list_choices() -> None:
    """Show the policies, machines and workloads."""
    tables.show(["policy", ""], ([n, p.summary] for n, p in policies.POLICIES.items()))
    print()
    machines = ([name, files.machine_table(name)["description"]] for name in files.presets())
    tables.show(["machine", ""], machines)
    print()
    shipped = (
        [name, w.summary, ",".join(f"{key}={value}" for key, value in w.defaults.items())]
        for name, w in workloads.SHIPPED.items()
    )
    tables.show(["workload", "", "parameters"], shipped)


@app.command()
def doctor(gem5: Gem5 = None) -> None:
    """Check this computer and the configured gem5."""
    rows = examining.examine(gem5)
    tables.show([f"pccsim {__version__}", "", ""], rows)
    if any(verdict != "ok" for _, verdict, _ in rows):
        raise typer.Exit(1)


def main() -> None:
    # Unwinding is what stops the simulators and removes half-made cache entries.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="pccsim")
    except (PccsimError, OSError) as error:
        console.print(f"pccsim: error: {error}")
        sys.exit(1)
