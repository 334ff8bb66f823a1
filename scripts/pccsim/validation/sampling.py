"""Validates sampled timing against whole timing runs, on programs that are unlike each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pccsim.config.settings import Config
from pccsim.results.run import Run
from pccsim.runs.resolve import resolve
from pccsim.sampling.intervals import speedup_margin
from pccsim.validation.page import Results, Row, Section, at_least, at_most, verdict

_SHARED = {
    "cpu": "o3",
    "machine.memory": "128MiB",
    "os.budget": "8MiB",
    "os.regions_to_promote": 2,
    "pcc.interval": 90_000,
}
_TWO_CORES = {"machine.cores": 2}
_GUPS = "gups:size=8MiB,updates=200k"
_MARKED = "program:region=markers"


class Program(NamedTuple):
    policy: str
    """The one whose speedup over base is checked."""
    workload: str
    command: Sequence[str] = ()
    settings: Mapping[str, object] = {}


_AWK = """BEGIN { for (i = 0; i < 5000; i++) a[i * 7919 % 100003] = i
for (k in a) s += a[k]; print s }"""
_PERL = "$h{$_ * 7919 % 100003} = $_ for 1 .. 1500; $s += $h{$_} for sort keys %h; print $s"
PROGRAMS = {
    "steady": Program("pcc", _GUPS),
    "stream": Program("ideal", "stream:size=4MiB,passes=2"),
    "phases": Program("pcc", "phases:size=6MiB,hot=2MiB,reads=40k,phases=3"),
    "mawk": Program("thp", "", ["mawk", _AWK]),
    "perl": Program("pcc", "", ["/usr/bin/perl", "-e", _PERL]),
    "xz": Program("thp", "", ["xz", "-2", "--stdout", "/usr/share/common-licenses/GPL-2"]),
    "pipeline": Program("pcc", "", ["sh", "-c", "seq 4000 | sort -r | cksum"], _TWO_CORES),
    "workers": Program("thp", _MARKED, ["pccsim:uneven", "workers"], _TWO_CORES),
    "barrier": Program("ideal", "bfs:graph=kron:14,threads=2", settings=_TWO_CORES),
    "spins": Program("ideal", _MARKED, ["pccsim:uneven", "spins"], _TWO_CORES),
    "spare": Program("pcc", f"{_GUPS},cores=0", settings=_TWO_CORES),
}
# The method was settled on seeds 1 and 3. Here a seed changes only where the windows fall.
_FULL = 2
_SEEDS: dict[int, dict[str, object]] = {_FULL: {}, 4: {"sample.precision": "none"}}
_SAMPLED = {
    "sample.enabled": True,
    "sample.method": "handoff",
    "sample.window": 10_000,
    "sample.twice": False,
}


class Figure(NamedTuple):
    value: float
    margin: float
    truth: float

    @property
    def error(self) -> float:
        return self.value / self.truth - 1


def _config(name: str, policy: str, settings: Mapping[str, object], engine: str = "gem5") -> Config:
    program = PROGRAMS[name]
    return resolve(
        engine=engine,
        machine="haswell-scaled",
        policy=policy,
        workload=program.workload.split(),
        command=program.command,
        settings={**_SHARED, **program.settings, **settings},
    )


def _policies(name: str) -> tuple[str, str]:
    return "base", PROGRAMS[name].policy


def _runs(seeds: Iterable[int]) -> dict[str, Config]:
    ways: dict[str, dict[str, object]] = {"whole": {"gem5.load": "qemu"}}
    ways |= {f"seed{seed}": {**_SAMPLED, **_SEEDS[seed], "seed": seed} for seed in seeds}
    return {
        f"o3-{way}-{name}-{policy}": _config(name, policy, settings)
        for way, settings in ways.items()
        for name in PROGRAMS
        for policy in _policies(name)
    }


def _pair(results: Results, way: str, name: str) -> list[Run]:
    return [results[f"o3-{way}-{name}-{policy}"].run for policy in _policies(name)]


def _cycles(run: Run) -> int:
    return run.totals.cycles or 0


def _figures(results: Results, name: str, seed: int) -> list[Figure]:
    """The cycles under base and under the other policy, and then the speedup."""
    whole, sampled = (_pair(results, way, name) for way in ("whole", f"seed{seed}"))
    found = [
        Figure(_cycles(ours), ours.sampling.cycles_ci95, _cycles(truth))
        for ours, truth in zip(sampled, whole, strict=True)
        if ours.sampling
    ]
    base, other = found
    margin = speedup_margin(*sampled) or 0
    return [*found, Figure(base.value / other.value, margin, base.truth / other.truth)]


def _accuracy_rows(results: Results) -> Iterator[Row]:
    for name, program in PROGRAMS.items():
        *cycles, speedup = figures = _figures(results, name, _FULL)
        cells = (f"{each.error:+.1%} ± {each.margin / each.truth:.1%}" for each in figures)
        met = all(abs(each.error) <= 0.05 for each in cycles) and abs(speedup.error) <= 0.03
        yield name, program.policy, f"{speedup.truth:.3f}", *cells, verdict(met)


def accuracy() -> Section:
    return Section(
        "Sampling unlike programs",
        "gem5's O3 CPU, `haswell-scaled`. Each error is a hand-off's against a whole run's, with "
        "half the width of the 95% interval. The aims are 5% for cycles and 3% for speedups. A "
        "program that O3 can run whole is short, so the windows have 10,000 instructions. The "
        "first six have one core: a steady loop, a stream, a moving hot set, and Debian's "
        "`mawk`, `perl` and `xz`. The rest have two: a pipeline of Debian's commands, four "
        "forked workers, BFS on two threads, two threads that spin at a barrier, and a loop with a "
        "spare core for the policy.",
        _runs([_FULL]),
        _accuracy_rows,
        ("Program", "Policy", "Speedup", "Base's cycles", "Its cycles", "Its speedup", "Verdict"),
    )


def _coverage_rows(results: Results) -> Iterator[Row]:
    every = [_figures(results, name, seed) for name in PROGRAMS for seed in _SEEDS]
    cycles = [figure for figures in every for figure in figures[:-1]]
    for what, figures in (("cycles", cycles), ("speedup", [each[-1] for each in every])):
        held = sum(abs(each.value - each.truth) <= each.margin for each in figures)
        yield at_least(
            f"Intervals that hold the {what}, of {len(figures)}", held / len(figures), 0.88
        )


def coverage() -> Section:
    return Section(
        "Confidence intervals",
        "The runs above, and the same with another seed and `sample.precision=none`. The "
        "reference for each is the whole run. The estimator was settled on neither seed.",
        _runs(_SEEDS),
        _coverage_rows,
    )


def _count_rows(results: Results) -> Iterator[Row]:
    for name in PROGRAMS:
        whole, sampled = (_pair(results, way, name) for way in ("whole", f"seed{_FULL}"))
        runs = list(zip(sampled, whole, strict=True))
        user = max((a.totals.instructions / b.totals.instructions - 1 for a, b in runs), key=abs)
        pairs = [(_privileged(ours), _privileged(theirs)) for ours, theirs in runs]
        cells = [f"{ours / 1e3:,.0f}k ({theirs / 1e3:,.0f}k)" for ours, theirs in pairs]
        met = abs(user) <= 0.02 and all(abs(ours / theirs - 1) <= 0.1 for ours, theirs in pairs)
        yield name, f"{user:+.2%}", *cells, verdict(met)


def _privileged(run: Run) -> int:
    return sum(getattr(run.totals, f"{each}_instructions") for each in ("kernel", "policy", "scan"))


def counts() -> Section:
    return Section(
        "Instructions on the two engines",
        "The same runs. The first column is QEMU's worst error in user instructions, with an aim "
        "of 2%. The others are the kernel's and the policy's instructions on QEMU, with gem5's in "
        "brackets, and an aim of 10%. [The engines' clocks](../docs/model.md#where-qemu-differs) "
        "explain most of the differences, and QEMU does not count most of a spin.",
        _runs([_FULL]),
        _count_rows,
        ("Program", "User", "base", "The other policy", "Verdict"),
    )


_ENGINES: dict[str, tuple[str, dict[str, object]]] = {
    "QEMU": ("qemu", {"cpu": "atomic"}),
    "gem5": ("gem5", {}),
    "gem5 after a hand-off": ("gem5", {"gem5.load": "qemu"}),
}


def _spare_rows(results: Results) -> Iterator[Row]:
    for number, label in enumerate(_ENGINES):
        one, two = (results[f"core-{name}-{number}"].metrics for name in ("steady", "spare"))
        yield at_most(f"{label}: walks", two["walks"] / one["walks"], 1.5, "{:.2f}")
        if "cycles" in one:
            yield at_most(f"{label}: cycles", two["cycles"] / one["cycles"], 1, "{:.2f}")


def spare_core() -> Section:
    settings = {"cpu": "timing", "pcc.interval": 150_000, "os.regions_to_promote": 128}
    return Section(
        "Promotion on a spare core",
        f"pcc on `{_GUPS}`, `haswell-scaled`, `pcc.interval=150k`, with gem5's timing CPU. Each "
        "figure is for a second core that runs only the policy, over the figure for one core.",
        {
            f"core-{name}-{number}": _config(name, "pcc", settings | own, engine)
            for number, (engine, own) in enumerate(_ENGINES.values())
            for name in ("steady", "spare")
        },
        _spare_rows,
    )
