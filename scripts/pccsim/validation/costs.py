"""Measures what whole commands cost: beside an earlier release, and as the graph grows."""

import csv
import resource
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pccsim.features import Setup
from pccsim.jobs import job
from pccsim.results.files import Result
from pccsim.runs.resolve import resolve
from pccsim.support import process
from pccsim.support.errors import PccsimError
from pccsim.support.paths import cache_root
from pccsim.support.units import GIB
from pccsim.validation import page

_OURS = (sys.executable, "-P", "-m", "pccsim")
# With these in the cache, a sampled run would have nothing left to simulate.
_SIMULATED = ("snapshots", "windows", "surveys")
_COUNTED = "compare --engine qemu"
_SAMPLED = "compare --sample --policy base,pcc,ideal --graph kron:21"
_POINT = "run --sample --policy pcc --set os.budget=4% --set os.schedule=paper"
_SMALLEST_SCALE = 18


@dataclass(frozen=True)
class Program:
    """One checkout of pccsim, and what it runs with."""

    command: process.Command
    cache: Path
    gem5: Path

    def run(self, arguments: str, out: Path) -> None:
        env = {"PCCSIM_CACHE": str(self.cache), "PCCSIM_GEM5": str(self.gem5)}
        process.run([*self.command, *arguments.split(), "--out", out], arguments, env=env)


@dataclass(frozen=True)
class Cost:
    seconds: float
    """CPU time, of all the command's processes."""
    snapshot_bytes: int
    out: Path


@contextmanager
def _only_builds(cache: Path) -> Iterator[Path]:
    """Another cache, which shares this one's builds, graphs and boots, but none of _SIMULATED."""
    kinds = [kind for kind in cache.iterdir() if kind.name not in _SIMULATED]
    with TemporaryDirectory(dir=cache, prefix="benchmark-") as folder:
        for kind in kinds:
            Path(folder, kind.name).symlink_to(kind)
        yield Path(folder)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cost(program: Program, arguments: str, out: Path) -> Cost:
    with _only_builds(program.cache) as cache:
        before = _children_seconds()
        replace(program, cache=cache).run(arguments, out)
        seconds = _children_seconds() - before
        files = [path.stat() for path in cache.glob("snapshots/*/snapshots/*")]
        return Cost(seconds, sum({file.st_ino: file.st_size for file in files}.values()), out)


def _widest_interval(cost: Cost) -> float:
    with (cost.out / "compare.csv").open() as stream:
        return max(float(row["speedup_ci95"] or 0) for row in csv.DictReader(stream))


def _side_by_side(
    programs: Sequence[Program], arguments: str, repeats: int, out: Path
) -> tuple[page.Row, list[Cost]]:
    """Returns the row of CPU time, and each program's last turn."""
    turns = [
        _cost(program, arguments, out / str(turn))
        for turn, program in enumerate([*programs] * repeats)
    ]
    ours, theirs = (median(turn.seconds for turn in turns[n::2]) for n in (0, 1))
    figure = f"CPU time of `{arguments}` ({ours:.1f} s, {theirs:.1f} s)"
    return page.at_most(figure, ours / theirs, 0.5, "{:.2f}"), turns[-2:]


def _warm_up(program: Program, out: Path) -> None:
    """Builds, boots and makes the graphs."""
    sampled = _SAMPLED.replace("base,pcc,ideal", "pcc --set sample.windows=10")
    for number, arguments in enumerate((f"{_COUNTED} --policy pcc", sampled)):
        program.run(arguments, out / str(number))


def commit_of(checkout: Path) -> str:
    if not ((checkout / "pccsim").is_file() and (checkout / ".git").exists()):
        raise PccsimError(f"{checkout} is not a git checkout of pccsim")
    return process.run(["git", "rev-parse", "--short", "HEAD"], "git", cwd=checkout).strip()


def against_release(checkout: Path, repeats: int, out: Path, gem5: Path) -> str:
    """Returns a section of the benchmark's page. The two checkouts take turns."""
    commit = commit_of(checkout)
    # Two releases would mix their object files in one cache.
    other = Program([checkout.absolute() / "pccsim"], cache_root() / "releases" / commit, gem5)
    programs = [Program(_OURS, cache_root(), gem5), other]
    for number, program in enumerate(programs):
        _warm_up(program, out / f"warm-{number}")
    counted, _ = _side_by_side(programs, _COUNTED, repeats, out / "counted")
    sampled, last = _side_by_side(programs, _SAMPLED, repeats, out / "sampled")
    ours, theirs = map(_widest_interval, last)
    figure = f"Its widest interval of a speedup (±{ours:.3f}, ±{theirs:.3f})"
    rows = [counted, sampled, page.at_most(figure, ours / theirs, 1, "{:.2f}")]
    method = (
        f"`--release` compares this checkout with another, here at commit {commit}. Each ratio is "
        f"ours over that one's, from the medians of their turns, of which each had {repeats}. The "
        "cache holds the builds, the graphs and gem5's boots, but no survey, snapshot or window."
    )
    return page.markdown("Beside an earlier release", method, page.COMPARED, rows)


def growth_row(scale: int, out: Path, gem5: Path) -> page.Row:
    graph = f"kron:{scale}"
    job.build(Setup(resolve(graph=graph)))  # makes the graph, so that its time is left out
    cost = _cost(Program(_OURS, cache_root(), gem5), f"{_POINT} --graph {graph}", out / str(scale))
    result = Result.load(cost.out)
    peak = result.run.host and result.run.host.peak_bytes
    sizes = (result.config.machine.memory, peak, cost.snapshot_bytes)
    return (
        f"`{graph}`",
        f"{result.run.totals.instructions / 1e6:,.0f}M",
        f"{cost.seconds:.0f}",
        *(f"{(size or 0) / GIB:.1f}" for size in sizes),
    )


def growth_section(rows: Sequence[page.Row]) -> str:
    method = (
        f"`--growth` adds this table. Each row is `./pccsim {_POINT}` for BFS, with its survey, "
        "QEMU's pass and gem5's windows. Sizes are in GiB, and the peak is QEMU's."
    )
    headings = ("Graph", "Instructions", "CPU seconds", "Guest memory", "Peak memory", "Snapshots")
    return page.markdown("Growth with the graph", method, headings, rows)


def growth(largest: int, out: Path, gem5: Path) -> str:
    scales = [*range(_SMALLEST_SCALE, largest - 1, 2), largest]
    return growth_section([growth_row(scale, out, gem5) for scale in scales])
