"""Validates BFS against a real Haswell, between the engines, and between the ways of timing it."""

from collections.abc import Iterator, Mapping, Sequence

from pccsim.config.settings import Config
from pccsim.runs import compare
from pccsim.runs.resolve import resolve
from pccsim.support.units import HUGE_PAGE
from pccsim.validation.page import Results, Row, Section, at_least, at_most, near

_POLICIES = ("base", "pcc", "ideal")
_SAMPLED = {"cpu": "o3", "sample.enabled": True, "sample.method": "gem5"}
# The hardware sample in the PCC paper's artifact, commit 36a9e9c.
_HASWELL = {
    "instructions": 469.4e6,
    "cycles": 1823.9e6,
    "accesses": 136.85e6,
    "l2_hits": 12.6e6,
    "walks": 44.36e6,
    "walk_cycles": 959.5e6,
    "walk_loads": 46.42e6,
}
_SPEEDUPS = (
    "Policy",
    "Walks",
    "Cycles",
    "Policy cycles",
    "Scan cycles",
    "Speedup",
    "Without those",
)


def _full_size(engine: str) -> dict[str, Config]:
    runs = {}
    for policy in _POLICIES[:2]:
        timed = _SAMPLED if (engine, policy) == ("gem5", "base") else {}
        settings = {"os.budget": "4%", **timed}
        runs[f"kron21-{engine}-{policy}"] = resolve(engine=engine, policy=policy, settings=settings)
    return runs


def _scaled(
    label: str, scale: int, policies: Sequence[str], settings: Mapping[str, object]
) -> dict[str, Config]:
    """The interval shrinks with the graph, so that there are as many rounds."""
    shared = {"os.budget": "2MiB", "pcc.interval": 6_000_000 >> 21 - scale, **settings}
    return {
        f"{label}-{policy}": resolve(
            engine="gem5",
            machine="haswell-scaled",
            policy=policy,
            graph=f"kron:{scale}",
            settings=shared,
        )
        for policy in policies
    }


def _loop_rows(results: Results) -> Iterator[Row]:
    for engine in ("gem5", "qemu"):
        base, pcc = (results[f"kron21-{engine}-{policy}"] for policy in _POLICIES[:2])
        name, metrics = "QEMU" if engine == "qemu" else engine, pcc.metrics
        removed = 1 - metrics["walks"] / base.metrics["walks"]
        hot = pcc.run.processes[0].arrays["property"].huge_bytes // HUGE_PAGE
        share = metrics["huge_bytes"] / metrics["footprint_bytes"]
        yield near(f"{name}: base walks", base.metrics["walks"], _HASWELL["walks"], 0.1)
        yield at_least(f"{name}: all walks that pcc removes", removed, 0.8)
        yield at_most(f"{name}: footprint in huge pages, by smaps", share, 0.04)
        yield at_least(f"{name}: property regions promoted, of 8", hot, 7, "{}")
        yield near(
            f"{name}: guest's interrupts, to dumps", metrics["interrupts"], metrics["dumps"], 0
        )
    for policy in _POLICIES[:2]:
        walks = (results[f"kron21-{e}-{policy}"].metrics["walks"] for e in ("gem5", "qemu"))
        yield near(f"{policy} walks, gem5 to QEMU", next(walks), next(walks), 0.05)


def loop() -> Section:
    return Section(
        "The closed loop",
        "BFS on `kron:21`, `haswell`, `os.budget=4%`. On gem5, base is a sampled O3 run and pcc "
        "uses the atomic CPU. Base's reference is a real Haswell, in the paper's artifact.",
        {**_full_size("gem5"), **_full_size("qemu")},
        _loop_rows,
    )


def _haswell_rows(results: Results) -> Iterator[Row]:
    ours = results["haswell"].metrics
    for figure, name in (
        ("Instructions", "instructions"),
        ("Accesses", "accesses"),
        ("Walks", "walks"),
    ):
        yield near(figure, ours[name], _HASWELL[name], 0.1)
    yield near("L2 TLB hits", ours["l2_hits"], _HASWELL["l2_hits"], 0.25)
    for figure, above, below, aim in (
        ("Loads a walk", "walk_loads", "walks", 0.25),
        ("Cycles a walk", "walk_cycles", "walks", 0.15),
        ("IPC", "instructions", "cycles", 0.15),
    ):
        yield near(figure, ours[above] / ours[below], _HASWELL[above] / _HASWELL[below], aim)


def haswell() -> Section:
    settings = {**_SAMPLED, "sample.method": "handoff", "sample.windows": 100}
    return Section(
        "Beside a real Haswell",
        "BFS on `kron:21` under base. QEMU counts, and gem5's O3 CPU times 100 windows. The "
        "reference is the one sample of multiplexed hardware counters in the paper's artifact. "
        "[The scorecard](scorecard.md#haswell) explains the differences.",
        {"haswell": resolve(engine="gem5", policy="base", settings=settings)},
        _haswell_rows,
    )


def _speedup_rows(results: Results) -> Iterator[Row]:
    for result, row in zip(
        results.values(), compare.rows([r.run for r in results.values()]), strict=True
    ):
        yield (
            row["policy"],
            f"{row['walks']:,}",
            f"{row['cycles'] / 1e6:,.1f}M",
            *(f"{result.metrics[name] / 1e6:.2f}M" for name in ("policy_cycles", "scan_cycles")),
            f"{row['speedup']:.3f}",
            f"{row['speedup_without_policy']:.3f}",
        )


def o3_speedups() -> Section:
    return Section(
        "Speedups on O3",
        "The same on the O3 CPU.",
        _scaled("full", 16, _POLICIES, {"cpu": "o3"}),
        _speedup_rows,
        _SPEEDUPS,
    )


def timing_speedups() -> Section:
    return Section(
        "Speedups on the timing CPU",
        "gem5, every instruction in detail: BFS on `kron:16`, `haswell-scaled`, `os.budget=2MiB`, "
        "`pcc.interval=187500`. The last column takes the policy's own cycles out, as a run long "
        "enough to repay them would. The paper's interval is about 22G accesses, so scans here "
        "are some 120,000 times as frequent, over a footprint 500 times smaller.",
        _scaled("timing", 16, ("base", "hawkeye", "pcc", "ideal"), {"cpu": "timing"}),
        _speedup_rows,
        _SPEEDUPS,
    )


def _sampling_rows(results: Results) -> Iterator[Row]:
    def speedup(kind: str, policy: str) -> float:
        base, other = (results[f"{kind}-{name}"].metrics["cycles"] for name in ("base", policy))
        return float(base / other)

    for policy in _POLICIES[1:]:
        yield near(
            f"Speedup of {policy}", speedup("sampled", policy), speedup("full", policy), 0.03
        )
    sampled, full = (
        sum(results[f"{kind}-{policy}"].data["host"]["region_seconds"] for policy in _POLICIES)
        for kind in ("sampled", "full")
    )
    yield at_least("Host time of the regions, detailed over sampled", full / sampled, 3, "{:.1f}")


def sampling() -> Section:
    return Section(
        "Sampling",
        "The O3 runs above again, sampled with `sample.method=gem5`. The reference is the run "
        "wholly in detail.",
        {
            **_scaled("full", 16, _POLICIES, {"cpu": "o3"}),
            **_scaled("sampled", 16, _POLICIES, _SAMPLED),
        },
        _sampling_rows,
    )


def _handoff_rows(results: Results) -> Iterator[Row]:
    cycles = {name: result.metrics["cycles"] for name, result in results.items()}
    for policy in _POLICIES[:2]:
        yield near(
            f"Cycles of {policy}", cycles[f"handoff-{policy}"], cycles[f"timing-{policy}"], 0.05
        )
    ours, whole = (cycles[f"{kind}-base"] / cycles[f"{kind}-pcc"] for kind in ("handoff", "timing"))
    yield near("Speedup of pcc", ours, whole, 0.03)


def handoff() -> Section:
    timing = {"cpu": "timing"}
    sampled = {**timing, "sample.enabled": True, "sample.method": "handoff"}
    return Section(
        "Hand-off",
        "The timing CPU's runs above, estimated from 30 windows with QEMU between them. The "
        "reference is the run wholly on gem5.",
        {
            **_scaled("timing", 16, _POLICIES[:2], timing),
            **_scaled("handoff", 16, _POLICIES[:2], sampled),
        },
        _handoff_rows,
    )
