"""Validates sampled timing against whole timing runs, on programs that are unlike each other."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pccsim.config.settings import Config
from pccsim.runs.resolve import resolve
from pccsim.validation.page import Results, Row, Section, at_least, at_most, verdict

_POLICIES = ("base", "thp", "pcc", "ideal")
_SHARED = {
    "cpu": "timing",
    "machine.memory": "128MiB",
    "os.budget": "8MiB",
    "os.regions_to_promote": 2,
    "pcc.interval": 90_000,
}
_TWO_CORES = {"machine.cores": 2}
_GUPS = "gups:size=8MiB,updates=200k"


class Program(NamedTuple):
    workload: str
    command: str = ""
    settings: Mapping[str, object] = {}


_MARKED = "program:region=markers"
PROGRAMS = {
    "steady": Program(_GUPS),
    "faults": Program(_MARKED, "pccsim:uneven faults"),
    "copies": Program(_MARKED, "pccsim:uneven copies"),
    "forks": Program(_MARKED, "pccsim:uneven forks", _TWO_CORES),
    "children": Program(_MARKED, "pccsim:uneven forks"),
    "phases": Program("phases:size=6MiB,hot=2MiB,reads=40k,phases=3"),
    "barrier": Program("bfs:graph=kron:14,threads=2", settings=_TWO_CORES),
    "pair": Program(
        "gups:size=8MiB,updates=100k,cores=0 stream:size=4MiB,passes=1,cores=1", "", _TWO_CORES
    ),
    "spare": Program(f"{_GUPS},cores=0", settings=_TWO_CORES),
}
# Each case is a program, a policy and a seed.
_CASES = [(name, policy, 1) for name in PROGRAMS for policy in _POLICIES]
_CASES += [(name, "pcc", 2) for name in ("steady", "phases", "barrier", "pair")]
_WAYS: dict[str, dict[str, object]] = {
    "whole": {"gem5.load": "qemu"},
    "sampled": {
        "sample.enabled": True,
        "sample.method": "handoff",
        "sample.precision": "2%",
        "sample.tlb_warmup": 20_000,
    },
}


def _config(name: str, policy: str, settings: Mapping[str, object], engine: str = "gem5") -> Config:
    program = PROGRAMS[name]
    return resolve(
        engine=engine,
        machine="haswell-scaled",
        policy=policy,
        workload=program.workload.split(),
        command=program.command.split(),
        settings={**_SHARED, **program.settings, **settings},
    )


def _runs(cases: list[tuple[str, str, int]]) -> dict[str, Config]:
    return {
        f"{way}-{name}-{policy}-{seed}": _config(name, policy, {**settings, "seed": seed})
        for name, policy, seed in cases
        for way, settings in _WAYS.items()
    }


def _error(results: Results, case: str, metric: str = "cycles") -> float:
    ours, truth = (results[f"{way}-{case}"].metrics[metric] for way in ("sampled", "whole"))
    return float(ours / truth - 1)


def _speedup_error(results: Results, name: str, policy: str) -> float:
    base, other = (1 + _error(results, f"{name}-{each}-1") for each in ("base", policy))
    return base / other - 1


def _half_width(results: Results, case: str) -> float:
    """Of the sampled run's interval, as a share of the whole run's cycles."""
    sampling = results[f"sampled-{case}"].run.sampling
    assert sampling
    return sampling.cycles_ci95 / int(results[f"whole-{case}"].metrics["cycles"])


def _accuracy_rows(results: Results) -> Iterator[Row]:
    for name in PROGRAMS:
        cases = [f"{name}-{policy}-1" for policy in _POLICIES]
        errors = [_error(results, case) for case in cases]
        cells = [
            f"{e:+.1%} ± {_half_width(results, c):.1%}" for e, c in zip(errors, cases, strict=True)
        ]
        worst = max((_speedup_error(results, name, policy) for policy in _POLICIES[1:]), key=abs)
        met = max(map(abs, errors)) <= 0.05 and abs(worst) <= 0.03
        yield name, *cells, f"{worst:+.1%}", verdict(met)


def accuracy() -> Section:
    return Section(
        "Sampling unlike programs",
        "gem5's timing CPU, `haswell-scaled`. Each cell is the error of a hand-off's cycles "
        "against a whole run's, with half the width of the 95% interval. The aims are 5% for "
        "cycles and 3% for speedups. Sampling has `sample.precision=2%`, and for these small "
        "TLBs a warm-up of 20,000. The programs are a steady loop; 32MiB of page faults before "
        "a loop; copies in the C library, by `rep` and through a pipe; children that fault on "
        "copy-on-write pages, on two cores and then on one; a moving hot set; BFS on two threads; "
        "two processes; and a loop with a spare core for the policy. The last three have two "
        "cores. [Sampling](../docs/sampling.md#several-cores) says why two cores are harder.",
        _runs([case for case in _CASES if case[2] == 1]),
        _accuracy_rows,
        ("Program", *_POLICIES, "Worst speedup", "Verdict"),
    )


def _coverage_rows(results: Results) -> Iterator[Row]:
    cases = ["-".join(map(str, case)) for case in _CASES]
    held = sum(abs(_error(results, case)) <= _half_width(results, case) for case in cases)
    yield at_least(f"Intervals that hold it, of {len(cases)}", held / len(cases), 0.88)
    noise = (results[f"sampled-{case}"].data["sampling"]["noise"] for case in cases)
    held = sum(abs(_error(results, c)) <= each for c, each in zip(cases, noise, strict=True))
    yield "The same, with no allowance", f"{held / len(cases):.1%}", "", ""
    yield at_most("Largest error", max(abs(_error(results, case)) for case in cases), 0.05)


def coverage() -> Section:
    return Section(
        "Confidence intervals",
        "The runs above, and four of the programs under pcc with a second seed. The reference "
        "for each is the cycles of the whole run. The interval's "
        "[allowance](../docs/sampling.md#how-far-to-trust-it) was chosen after seeing some "
        "of these runs, so the second row shows the sampling noise alone.",
        _runs(_CASES),
        _coverage_rows,
    )


def _count_rows(results: Results) -> Iterator[Row]:
    for name in PROGRAMS:
        cases = [f"{name}-{policy}-1" for policy in _POLICIES]
        user = max((_error(results, case, "instructions") for case in cases), key=abs)
        pairs = [[_privileged(results[f"{way}-{c}"].metrics) for way in _WAYS] for c in cases]
        cells = [f"{ours / 1e3:,.0f}k ({theirs / 1e3:,.0f}k)" for theirs, ours in pairs]
        met = abs(user) <= 0.02 and all(abs(ours / theirs - 1) <= 0.1 for theirs, ours in pairs)
        yield name, f"{user:+.2%}", *cells, verdict(met)


def _privileged(metrics: Mapping[str, int]) -> int:
    return sum(metrics[f"{account}_instructions"] for account in ("kernel", "policy", "scan"))


def counts() -> Section:
    return Section(
        "Instructions on the two engines",
        "The same runs. The first column is QEMU's worst error in user instructions, with an aim "
        "of 2%. The others are the kernel's and the policy's instructions on QEMU, with gem5's in "
        "brackets, and an aim of 10%. [The engines' clocks](../docs/model.md#where-qemu-differs) "
        "explain most of the differences.",
        _runs([case for case in _CASES if case[2] == 1]),
        _count_rows,
        ("Program", "User", *_POLICIES, "Verdict"),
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
    settings = {"pcc.interval": 150_000, "os.regions_to_promote": 128}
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
