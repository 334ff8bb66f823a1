"""Shows what each of our changes to gem5's caches and DRAM does to the gain from huge pages."""

from collections.abc import Iterator

from pccsim.config.settings import Config
from pccsim.runs.resolve import resolve
from pccsim.validation.page import Results, Row, Section

_SAMPLED = {"cpu": "o3", "sample.enabled": True, "sample.method": "handoff"}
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
        "[the changes](../docs/model.md#caches-and-dram). A cell has base's cycles, and "
        "ideal's speedup.",
        {
            f"undo{number}-{name}-{policy}": _change_run(name, policy, params)
            for number, params in enumerate(_UNDONE.values())
            for name in _SMALL
            for policy in ("base", "ideal")
        },
        _change_rows,
        ("Change undone", *_SMALL),
    )
