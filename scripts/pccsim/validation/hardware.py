"""Guest microbenchmarks that recover a machine's stated figures by timing alone."""

import re
from collections.abc import Iterator, Mapping

from pccsim.config.settings import Config
from pccsim.results.files import Result
from pccsim.runs.resolve import resolve
from pccsim.validation.page import Results, Row, Section, near, verdict

PRESETS = ("haswell", "skylake", "icelake", "sapphire-rapids", "zen3", "zen4", "zen5")
# Clearing a 1GB page would take gem5 minutes.
_GIANT = {"hugetlb.size": "1G", "machine.memory": "auto", "gem5.load": "qemu"}
_PAGE_BYTES = {"4K": 1 << 12, "2M": 1 << 21, "1G": 1 << 30}


def check(machine: str, policy: str, command: list[str], settings: Mapping[str, object]) -> Config:
    return resolve(
        engine="gem5",
        machine=machine,
        policy=policy,
        workload=["program:region=markers"],
        command=command,
        settings={"machine.memory": "256MiB", **settings},
    )


def printed(result: Result) -> dict[str, float]:
    pairs = re.findall(
        r"^(\w+) ([\d.]+)$", (result.folder / "stdout.txt").read_text(), re.MULTILINE
    )
    return {name: float(value) for name, value in pairs}


def _reach_run(machine: str, size: str) -> Config:
    giant = _GIANT if size == "1G" else {}
    command = ["pccsim:reach", str(_PAGE_BYTES[size]), "32" if giant else "4608"]
    return check(
        machine, "base" if size == "4K" else "hugetlb", command, {"cpu": "timing", **giant}
    )


def _reach_rows(results: Results) -> Iterator[Row]:
    for run, result in results.items():
        name, _, size = run.removeprefix("reach-").rpartition("-")
        machine = result.config.machine
        arrays = [a for a in machine.tlb.values() if size in a.sizes and "load" in a.serves]
        stated = [sum(a.entries for a in arrays if a.level == level) for level in (1, 2)]
        stated.append(machine.walker.l2_latency)
        found = [printed(result).get(key, 0) for key in ("l1_pages", "l2_pages", "l2_cycles")]
        met = found[:2] == stated[:2] and abs(found[2] - stated[2]) <= 1
        pairs = (f"{ours:.0f} ({theirs})" for ours, theirs in zip(found, stated, strict=True))
        yield name, size, *pairs, verdict(met)


def _reach(title: str, cases: list[tuple[str, str]]) -> Section:
    return Section(
        title,
        "gem5, timing CPU. A guest program times passes over pages that all alias the same "
        "memory, and finds where each level overflows. The preset's figure is in brackets.",
        {f"reach-{name}-{size}": _reach_run(name, size) for name, size in cases},
        _reach_rows,
        ("Machine", "Page", "L1 entries", "L2 entries", "L2 hit cycles", "Verdict"),
    )


def reach() -> Section:
    cases = [(name, size) for name in PRESETS for size in ("4K", "2M")]
    return _reach("TLB reach and L2 TLB latency", cases)


def giant_reach() -> Section:
    return _reach("TLB reach with 1GB pages", [("skylake", "1G")])


def _latency_rows(results: Results) -> Iterator[Row]:
    machine, found = results["latency"].config.machine, printed(results["latency"])
    for level, cache in (("l1", "l1d"), ("l2", "l2"), ("l3", "l3")):
        yield near(
            f"{level.upper()} cycles", found[level], getattr(machine.cache, cache).latency, 0.1
        )
    local_ns = found["node0"] * 1000 / machine.core.mhz
    yield near("Local DRAM, ns", local_ns, machine.dram.latency_ns, 0.1)
    ratio = found["node1"] / found["node0"]
    yield near("Remote over local DRAM", ratio, machine.dram.remote_ratio, 0.1)


def latency() -> Section:
    settings = {"cpu": "o3", "machine.cores": 4, "machine.sockets": 2}
    return Section(
        "Cache, DRAM and remote latency",
        "gem5, O3 CPU, `haswell` with two sockets. A guest program chases pointers. The "
        "references are the preset's, and the model's fixed delays are calibrated to them.",
        {"latency": check("haswell", "ideal", ["pccsim:latency", "2"], settings)},
        _latency_rows,
    )
