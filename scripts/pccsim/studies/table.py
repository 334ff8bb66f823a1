"""The runs under a folder, as one tidy table."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pccsim.config import policies
from pccsim.engines.base import Json
from pccsim.runs import compare, run_warnings
from pccsim.runs.results import Result, read_json
from pccsim.sampling.estimate import process_speedup_margin
from pccsim.studies import storage
from pccsim.studies.study import Figure
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES
from pccsim.support.toml_files import Table

MANIFEST = "study.json"
# Columns beyond a study's axes and the model's counters.
_COLUMNS = """policy engine seed status walk_rate walk_cycle_share speedup speedup_ci95
speedup_without_policy removable_walks_removed share_of_ideal bloat_bytes huge_share cycles
cycles_ci95 cycles_without_policy cycles_per_walk promotions failed_promotions demotions rounds
interrupts footprint_bytes resident_bytes huge_bytes budget_bytes faults huge_faults pcc_bytes
free_blocks_at_start pinned_blocks local_data_requests remote_data_requests local_table_requests
remote_table_requests peak_huge_bytes mean_huge_bytes peak_resident_bytes peak_bloat_bytes"""
_PREFIXES = ("tracker.", "driver.", "process")


@dataclass(frozen=True)
class Entry:
    values: Table
    row: Json
    result: Result | None
    base: Result | None
    baselines: frozenset[str] = frozenset()
    """The runs that a study sets this one against."""
    warnings: Sequence[Json] = ()


@dataclass(frozen=True)
class Runs:
    title: str
    description: str
    common: Table
    figures: list[Figure]
    entries: list[Entry]


def text_of(value: object) -> object:
    """Numbers stay numbers."""
    if isinstance(value, list):
        return " + ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else value


def describe(values: Table) -> str:
    plain = ("label", "policy", "workload", "graph")
    words = (f"{'' if n in plain else n + '='}{text_of(v)}" for n, v in values.items())
    return " ".join(words) or "the run"


def check_column(name: str, axes: Iterable[str]) -> PccsimError | None:
    counters = re.findall(r'X\(\w+, "(\w+)"', (SOURCES / "model/counters.hh").read_text())
    known = [*axes, *_COLUMNS.split(), *counters]
    return None if name in known or name.startswith(_PREFIXES) else unknown("column", name, known)


def _ratios(metrics: Json) -> Json:
    pairs = {
        "walk_rate": ("walks", "accesses"),
        "huge_share": ("huge_bytes", "footprint_bytes"),
        "cycles_per_walk": ("walk_cycles", "walks"),
        "walk_cycle_share": ("walk_cycles", "user_cycles"),
    }
    return {
        n: metrics[a] / metrics[b] for n, (a, b) in pairs.items() if a in metrics and metrics[b]
    }


def _process(data: Json, base: Json | None, index: int) -> Json:
    process = data["processes"][index]
    kept = ("walks", "promotions", "huge_bytes", "user_cycles")
    row = {name: process[name] for name in kept if name in process}
    if base and row.get("user_cycles") and (plain := base["processes"][index].get("user_cycles")):
        row["speedup"] = plain / row["user_cycles"]
        if (margin := process_speedup_margin(base, data, index)) is not None:
            row["speedup_ci95"] = margin
    return row


def _figures(result: Result, base: Result | None, ideal: Result | None) -> Json:
    data, metrics = result.data, result.metrics
    row = compare.against(
        data, base.data if base else None, ideal.data if ideal else None
    ) | _ratios(metrics)
    if ideal and "speedup" in row:
        row["share_of_ideal"] = ideal.metrics["cycles"] / metrics["cycles"]
    if "sampling" in data:
        row["cycles_ci95"] = data["sampling"]["cycles_ci95"]
    if data["config"]["policy"].startswith("pcc") and not data["config"].get("tracker", {}).get(
        "file"
    ):
        row["pcc_bytes"] = storage.pcc_bytes(data["config"]["pcc"])
    row |= metrics
    for part in ("tracker", "driver"):
        row |= {f"{part}.{name}": count for name, count in data.get(part, {}).items()}
    for index in range(len(data["processes"])) if len(data["processes"]) > 1 else ():
        own = _process(data, base.data if base else None, index)
        row |= {f"process{index}.{name}": value for name, value in own.items()}
    return row


def _entry(
    values: Table, name: str, results: Sequence[Result | None], baselines: Iterable[str] = ()
) -> Entry:
    """`results` are the run's own, base's and ideal's."""
    result = results[0]
    good = [each if each and each.status == "ok" else None for each in results]
    row = {axis: text_of(value) for axis, value in values.items()}
    if result:
        config = result.data["config"]
        row |= {"policy": policies.label(config["policy"]), "engine": result.engine}
        row["seed"] = config["seed"]
    row |= {"status": result.status if result else "not run", "run": name}
    warnings = []
    if good[0]:
        row |= _figures(good[0], good[1], good[2])
        beaten = run_warnings.against_ideal(
            good[0].data, *(r.data if r else None for r in good[1:])
        )
        warnings = good[0].warnings + [each for each in beaten if each not in good[0].warnings]
        row["warnings"] = " ".join(dict.fromkeys(warning["kind"] for warning in warnings))
    elif result:
        row["error"] = result.data.get("error", "")
    return Entry(values, row, good[0], good[1], frozenset(baselines), warnings)


def _study(folder: Path) -> Runs:
    manifest = read_json(folder / MANIFEST, "study", "title", "points", "figures")
    results = {}
    for key in {point["run"] for point in manifest["points"]}:
        with suppress(PccsimError):
            results[key] = Result.load(folder / "runs" / key)
    entries = []
    for point in manifest["points"]:
        keys = [point["run"], *(point["baselines"].get(name) for name in ("base", "ideal"))]
        found = [results.get(key) for key in keys]
        entries.append(_entry(point["values"], point["run"], found, point["baselines"].values()))
    figures = [Figure.model_validate(figure) for figure in manifest["figures"]]
    return Runs(manifest["title"], manifest["description"], manifest["common"], figures, entries)


def _same_setup(result: Result) -> str:
    config = result.data["config"]
    parts = [config[name] for name in ("engine", "cpu", "seed", "workloads", "machine", "sample")]
    binding = [config["os"][name] for name in ("cpu_bind", "mem_bind", "mem_mode")]
    binding.append(config["os"].get("data_node"))
    return repr([parts, binding, config["kernel"], config["gem5"], config.get("image")])


def read(folder: Path) -> Runs:
    """A study's folder, a run's, or any whose folders are runs."""
    if (folder / MANIFEST).exists():
        return _study(folder)
    files = [*folder.glob("result.json"), *sorted(folder.glob("*/result.json"))]
    results = [Result.load(file) for file in files]
    if not results:
        raise PccsimError(f"{folder} holds no study, and no result.json in it or its folders")
    fixed = {(r.data["config"]["policy"], _same_setup(r)): r for r in results}
    entries = []
    for result in results:
        name = result.folder.resolve().name
        others = [fixed.get((policy, _same_setup(result))) for policy in ("base", "ideal")]
        entries.append(_entry({"label": name}, name, [result, *others]))
    return Runs(folder.resolve().name, "", {}, [], entries)


def as_csv(rows: Sequence[Json]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: object) -> object:
        risky = isinstance(value, str) and re.match(r"[\t\r]|\s*[-=+@]", value)
        return f"'{value}" if risky else f"{value:.6g}" if isinstance(value, float) else value

    names = {name: None for row in rows for name in row}
    before = {n: None for row in rows for n in list(row)[: list(row).index("status")]}
    columns, stream = list(before | names), io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(map(cell, columns))
    writer.writerows([cell(row.get(name, "")) for name in columns] for row in rows)
    return stream.getvalue()
