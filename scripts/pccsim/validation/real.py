"""Validates the cost of walks, and the gain from huge pages, against a second real Haswell.

It also shows what each of our changes to gem5's caches and DRAM does to that gain.
"""

from collections.abc import Iterator

from pccsim.config.settings import Config
from pccsim.runs.resolve import resolve
from pccsim.validation.page import Results, Row, Section, verdict

# The Mitosis artifact's Xeon E7-4850 v3, with its capacities divided by 16 as in haswell-scaled.
_XEON = {
    "machine.core.mhz": 2200,
    "machine.dram.latency_ns": 127,
    "machine.cache.l3.size": "2240KiB",
    "machine.cache.l3.ways": 35,
    "machine.walk_cache.pde.entries": 2,
    "machine.walk_cache.pde.ways": 0,
}
_SAMPLED = {"cpu": "o3", "sample.enabled": True, "sample.method": "handoff"}
_WORKLOADS = {
    "GUPS": ("gups:size=4GiB,updates=500k", {"sample.windows": 10, "sample.window": 20_000}),
    "PageRank": ("pagerank:graph=uniform:23,rounds=1", {"sample.windows": 20}),
}
# The least and the most that the artifact's runs measured, at commits ef2685e and 4e595ca.
_REAL = {
    "GUPS": {"share": (0.826, 0.908), "thp share": (0.471, 0.711), "speedup": (2.57, 3.39)},
    "PageRank": {"share": (0.304, 0.304), "thp share": (0.052, 0.052), "speedup": (1.31, 1.31)},
}


def _within(figure: str, measured: float, real: tuple[float, float], *, share: bool) -> Row:
    nearest = min(max(measured, real[0]), real[1])
    style = "{:.1%}" if share else "{:.2f}"
    reference = " to ".join(dict.fromkeys(style.format(each) for each in real))
    if share:
        off = measured - nearest
        outcome = f"{100 * off:+.1f} points, aim 10: {verdict(abs(off) <= 0.1)}"
    else:
        off = measured / nearest - 1
        outcome = f"{off:+.1%}, aim 15%: {verdict(abs(off) <= 0.15)}"
    return figure, style.format(measured), reference, outcome


def _xeon_rows(results: Results) -> Iterator[Row]:
    for name, real in _REAL.items():
        base, thp = (results[f"xeon-{name}-{policy}"].metrics for policy in ("base", "thp"))
        for label, key, metrics in (("4KB pages", "share", base), ("thp", "thp share", thp)):
            share = metrics.get("walk_cycles", 0) / metrics["cycles"]
            yield _within(f"{name}: walks' share of cycles, {label}", share, real[key], share=True)
        speedup = base["cycles"] / thp["cycles"]
        yield _within(f"{name}: speedup of thp", speedup, real["speedup"], share=False)


def xeon() -> Section:
    return Section(
        "Beside a second Haswell, scaled",
        "Sampled O3 runs of GUPS on 4GiB, and of one round of PageRank on `uniform:23`. The "
        "references are from the Mitosis artifact (Achermann and others, ASPLOS 2020), on a Xeon "
        "E7-4850 v3 with footprints of about 64GB. The data, the data TLBs, the caches and the "
        "cache of page-directory entries are all a sixteenth of that machine's. "
        "[The model](model.md#beside-real-hardware) discusses the differences.",
        {
            f"xeon-{name}-{policy}": resolve(
                engine="gem5",
                machine="haswell-scaled",
                policy=policy,
                workload=[workload],
                settings={**_XEON, **_SAMPLED, **own},
            )
            for name, (workload, own) in _WORKLOADS.items()
            for policy in ("base", "thp")
        },
        _xeon_rows,
    )


_CORE = "system.socket[0].core[0]"
_UNDONE = {
    "None": [],
    "Hits go on while misses wait": [f"{_CORE}.l1d.mshrs = 10"],
    "A walker's miss goes first": [f"{_CORE}.l1d.walks_first = False"],
    "The prefetcher trains on lines": [f"{_CORE}.l2.prefetcher.by_line = False"],
    "The prefetcher keeps to a page": [f"{_CORE}.l2.prefetcher.within_page = False"],
    "DRAM banks are hashed": ["system.socket[0].channel[:].dram.hash_banks = False"],
}
_FEW_WINDOWS = {**_SAMPLED, "sample.windows": 10, "sample.tlb_warmup": 20_000}
_SMALL: dict[str, tuple[str, dict[str, object]]] = {
    "BFS": ("bfs:graph=kron:16", _FEW_WINDOWS),
    "GUPS": ("gups:size=32MiB,updates=20k", {"cpu": "o3", "gem5.load": "qemu"}),
    "stream": ("stream:size=16MiB,passes=1", _FEW_WINDOWS),
}


def _change_run(name: str, policy: str, params: list[str]) -> Config:
    workload, settings = _SMALL[name]
    return resolve(
        engine="gem5",
        machine="haswell-scaled",
        policy=policy,
        workload=[workload],
        settings={**settings, "gem5.params": params, "machine.memory": "256MiB"},
    )


def _change_rows(results: Results) -> Iterator[Row]:
    def cell(name: str, number: int) -> str:
        base, ideal = (
            results[f"undo{number}-{name}-{policy}"].metrics["cycles"]
            for policy in ("base", "ideal")
        )
        return f"{base / 1e6:.2f}M, {base / ideal:.3f}"

    for number, change in enumerate(_UNDONE):
        yield change, *(cell(name, number) for name in _SMALL)


def changes() -> Section:
    workloads = ", ".join(f"`{workload}`" for workload, _ in _SMALL.values())
    return Section(
        "Our changes to gem5's caches and DRAM",
        f"O3 runs on `haswell-scaled` of {workloads}. GUPS is timed whole. The others are sampled, "
        "with 10 windows that are at the same instructions in every run. Each row undoes one of "
        "[the changes](model.md#caches-and-dram). A cell has base's cycles, and ideal's speedup.",
        {
            f"undo{number}-{name}-{policy}": _change_run(name, policy, params)
            for number, params in enumerate(_UNDONE.values())
            for name in _SMALL
            for policy in ("base", "ideal")
        },
        _change_rows,
        ("Change undone", *_SMALL),
    )
