"""Sets simulated times and speedups beside those of real machines."""

import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import mean, quantiles

from pccsim.config.settings import Config
from pccsim.inputs.attachments import Attachments
from pccsim.runs.resolve import resolve
from pccsim.sampling.intervals import paired_speedup
from pccsim.support.errors import PccsimError
from pccsim.support.paths import THP_SETTING
from pccsim.support.units import GIB, KIB, MIB
from pccsim.validation.page import Results, Row, Section, verdict

HOST_TITLE = "Scorecard: programs on a calibrated computer"
_POLICIES = ("base", "thp")
_SAMPLED = {"cpu": "o3", "sample.enabled": True, "sample.method": "handoff"}
_HEADINGS = ("Speedup", "Real", "Error", "Time, 4KB / 2MB", "Real", "Errors")
_NATIVE_PAIRS = 20
# When malloc asks for huge pages, it also grows its heap 2MB at a time. A heap that grows by less
# gets no huge fault under `thp`, so every run, real or simulated, grows it in large steps.
_LARGE_STEPS = f"glibc.malloc.top_pad={64 * MIB}"

Pair = tuple[float, float]
"""A figure with 4KB pages, and with 2MB pages."""


@dataclass(frozen=True)
class Score:
    name: str
    times: Pair
    real_speedup: float
    real_times: Pair | None
    real_margin: float | None = None
    """Half the width of the real speedup's 95% interval."""

    @property
    def speedup(self) -> float:
        return self.times[0] / self.times[1]

    @property
    def speedup_error(self) -> float:
        return self.speedup / self.real_speedup - 1

    @property
    def time_errors(self) -> list[float]:
        return [a / b - 1 for a, b in zip(self.times, self.real_times or (), strict=False)]


def _summary(name: str, errors: Sequence[float], aims: Pair) -> Row:
    found = mean(map(abs, errors)), max(map(abs, errors))
    met = verdict(all(ours <= aim for ours, aim in zip(found, aims, strict=True)))
    return (
        name,
        f"mean {aims[0]:.0%}, worst {aims[1]:.0%}",
        f"{found[0]:.1%}, {found[1]:.1%}: {met}",
    )


def rows(scores: Sequence[Score], unit: str) -> Iterator[Row]:
    def both(times: Pair | None) -> str:
        return f"{times[0]:,.1f} / {times[1]:,.1f} {unit}" if times else ""

    for s in scores:
        real = f"{s.real_speedup:.2f}" + (f" ± {s.real_margin:.2f}" if s.real_margin else "")
        speedups = f"{s.speedup:.2f}", real, f"{s.speedup_error:+.0%}"
        errors = " / ".join(f"{error:+.0%}" for error in s.time_errors)
        yield s.name, *speedups, both(s.times), both(s.real_times), errors
    yield (
        "All",
        *_summary("Aims:", [s.speedup_error for s in scores], (0.05, 0.12)),
        *_summary("Aims:", [error for s in scores for error in s.time_errors], (0.2, 0.5)),
    )


def _nanoseconds(results: Results, run: str) -> float:
    result = results[run]
    return float(result.metrics["cycles"] * 1000 / result.config.machine.core.mhz)


@dataclass(frozen=True)
class Published:
    """A real measurement, and the loop of disk-images/checks/published.c that is like it."""

    title: str
    loop: str
    table_bytes: int
    preset: str
    machine: Mapping[str, object]
    real_ns: Pair | None
    """For each step."""
    real_speedup: float | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        """A chain is long enough for the filling of the L3 cache to be a small part of it."""
        return 16 << 20 if self.loop == "chain" else 2 << 20

    def config(self, policy: str, table_bytes: int) -> Config:
        machine = {f"machine.{name}": value for name, value in self.machine.items()}
        return resolve(
            engine="gem5",
            machine=self.preset,
            policy=policy,
            workload=["program:region=markers"],
            command=["pccsim:published", self.loop, str(table_bytes), str(self.steps)],
            settings={
                **_SAMPLED,
                **machine,
                **self.settings,
                "machine.memory": 256 * MIB + self.table_bytes // GIB * GIB,
                "sample.windows": 10,
                "sample.window": 20_000,
                "sample.warmup": 5_000,
            },
        )


def _memory(l3: tuple[str, int, int], dram: tuple[float, int, str]) -> dict[str, object]:
    names = "cache.l3.size cache.l3.ways cache.l3.latency dram.latency_ns dram.channels dram.type"
    return dict(zip(names.split(), (*l3, *dram), strict=True))


# The Mitosis artifact's Xeon E7-4850 v3, with its capacities divided by 16 as in haswell-scaled.
# The Mitosis paper gives the latency of its DRAM as 280 cycles.
_XEON = {
    "core.mhz": 2490,
    "dram.latency_ns": 112,
    "cache.l3.size": "2240KiB",
    "cache.l3.ways": 35,
    "walk_cache.pde.entries": 2,
    "walk_cache.pde.ways": 0,
    "walk_cache.pdpte.entries": 0,
}
# tinymembench's latencies of the L3 and of DRAM follow from its times with 2MB pages, for a buffer
# that fits the L3 and for 64MiB. Those of hugepagedemo's laptop are assumed.
_PUBLISHED = {
    "tiger-lake": Published(
        "hugepagedemo, Core i5-1135G7",
        "reads",
        4 * GIB,
        "icelake",
        {"core.mhz": 4200, **_memory(("8MiB", 8, 48), (100, 2, "DDR4-3200"))},
        (32.11, 10.97),
    ),
    "cascade-lake": Published(
        "hugepagedemo, Xeon 8259CL in a cloud",
        "reads",
        4 * GIB,
        "skylake",
        {"cache.l3.size": "36MiB", "cache.l3.ways": 9},
        None,
        real_speedup=2,
        settings={"vm.enabled": True, "vm.host_pages": "1G"},
    ),
    "kaby-lake": Published(
        "tinymembench, Pentium G4600",
        "chain",
        64 * MIB,
        "skylake",
        {"core.mhz": 3600, "cache.l2.size": "256KiB", "cache.l2.ways": 4, "cache.l2.latency": 12}
        | {"cache.l3.victim": False, **_memory(("3MiB", 12, 35), (68.4, 2, "DDR4-2400"))},
        (76.0, 64.5),
    ),
    "raptor-lake": Published(
        "tinymembench, Core i7-1360P",
        "chain",
        64 * MIB,
        "sapphire-rapids",
        {"core.mhz": 5000, "cache.l2.size": "1280KiB", "cache.l2.ways": 10, "cache.l2.latency": 15}
        | _memory(("18MiB", 9, 70), (91.5, 2, "DDR5-5200")),
        (72.1, 67.0),
    ),
    "strix-halo": Published(
        "tinymembench, Ryzen AI MAX+ 395",
        "chain",
        64 * MIB,
        "zen5",
        {"core.mhz": 5100, **_memory(("32MiB", 16, 51), (155, 4, "DDR5-8000"))},
        (86.6, 79.2),
    ),
    "vmitosis": Published(
        "vMitosis' GUPS, Xeon E7-4850 v3",
        "mirrored",
        4 * GIB,
        "haswell-scaled",
        _XEON,
        (213.3, 60.3),
    ),
    "sandia": Published(
        "Sandia's GUPS, Xeon E7-4850 v3", "batches", 4 * GIB, "haswell-scaled", _XEON, (112.0, 39.5)
    ),
}


def _published_scores(results: Results) -> Iterator[Score]:
    for name, row in _PUBLISHED.items():
        hits = _nanoseconds(results, f"score-{name}-hits") if row.loop == "chain" else 0
        small, huge = (
            (_nanoseconds(results, f"score-{name}-{p}") - hits) / row.steps for p in _POLICIES
        )
        real = row.real_ns[0] / row.real_ns[1] if row.real_ns else row.real_speedup
        assert real
        yield Score(row.title, (small, huge), real, row.real_ns)


def published() -> Section:
    runs: dict[str, Config] = {}
    for name, row in _PUBLISHED.items():
        runs |= {f"score-{name}-{p}": row.config(p, row.table_bytes) for p in _POLICIES}
        if row.loop == "chain":
            runs[f"score-{name}-hits"] = row.config("base", KIB)
    return Section(
        "Scorecard: published measurements",
        "Sampled O3 runs under `base` and `thp`, of loops that do the same work as the originals. "
        "A time is for one step of the loop. [Its own page](scorecard.md) gives the sources, "
        "and discusses the errors.",
        runs,
        lambda results: rows(list(_published_scores(results)), "ns"),
        ("Program and machine", *_HEADINGS),
    )


def _milliseconds(command: Sequence[str], core: int, *, huge: bool) -> float:
    environment = {**os.environ, "GLIBC_TUNABLES": f"{_LARGE_STEPS}:glibc.malloc.hugetlb={huge:d}"}
    pinned = ["taskset", "--cpu-list", str(core), *command]
    start = time.perf_counter()
    done = subprocess.run(
        pinned, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        raise PccsimError(f"on this computer, {shlex.join(command)} gave status {done.returncode}")
    return 1000 * (time.perf_counter() - start)


def _host_score(command: Sequence[str], simulated: Pair) -> Score:
    """Like a calibration, a time is the tenth percentile, since other programs only add to it."""
    core = min(os.sched_getaffinity(0))
    taken: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(_NATIVE_PAIRS):
        for huge in (bool(pair % 2), not pair % 2):
            taken[huge].append(_milliseconds(command, core, huge=huge))
    small, large = (quantiles(times, n=10, method="inclusive")[0] for times in taken.values())
    speedup, low, high = paired_speedup(taken[False], taken[True])
    name = shlex.join(command).replace("|", r"\|")
    return Score(f"`` {name} ``", simulated, speedup, (small, large), (high - low) / 2)


def _host_rows(commands: Sequence[Sequence[str]], results: Results) -> Iterator[Row]:
    scores = []
    for number, command in enumerate(commands):
        small, huge = (_nanoseconds(results, f"host{number}-{p}") / 1e6 for p in _POLICIES)
        scores.append(_host_score(command, (small, huge)))
    return rows(scores, "ms")


def on_host(machine: str, programs: Sequence[str]) -> Section:
    """`machine` describes this computer, and each of `programs` is a command line.

    An argument that names a file is an input.
    """
    if not (THP_SETTING.exists() and "[madvise]" in THP_SETTING.read_text()):
        raise PccsimError(
            f"to time a program with both page sizes, {THP_SETTING} must be `madvise`"
        )
    try:
        commands = [shlex.split(program) for program in programs]
    except ValueError as error:
        raise PccsimError(f"cannot split a --program into words: {error}") from None
    runs = {
        f"host{number}-{policy}": resolve(
            engine="gem5",
            machine=machine,
            policy=policy,
            command=command,
            attachments=Attachments(
                inputs=list(filter(os.path.isfile, command[1:])),
                environment=[f"GLIBC_TUNABLES={_LARGE_STEPS}"],
            ),
            settings=_SAMPLED,
        )
        for number, command in enumerate(commands)
        for policy in _POLICIES
    }
    return Section(
        HOST_TITLE,
        "Each whole program ran natively, and in a sampled O3 run under `base` and `thp`, on this "
        "[calibrated](../docs/your-computer.md) machine: "
        f"{next(iter(runs.values())).machine.description}. "
        "[Its own page](scorecard.md) discusses the errors.",
        runs,
        partial(_host_rows, commands),
        ("Program", *_HEADINGS),
    )
