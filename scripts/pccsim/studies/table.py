"""Reads the runs under a folder as one table, with a row for each run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pccsim.config import policies
from pccsim.runs import run_warnings
from pccsim.runs.derived import derive, ratio
from pccsim.runs.results import Result, read_json
from pccsim.sampling.intervals import process_speedup_margin
from pccsim.schema.metrics import Derived, Metrics, Row
from pccsim.schema.result import Caveat, Run
from pccsim.studies import storage
from pccsim.studies.study import Figure
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.toml_files import Table

MANIFEST = "study.json"
_COLUMNS = ("policy", "engine", "seed", "status", *Metrics.model_fields, *Derived.model_fields)
_PREFIXES = ("tracker.", "driver.", "process")


@dataclass(frozen=True)
class Entry:
    values: Table
    """Where the run lies on the study's axes."""
    row: Row
    result: Result | None
    """None unless the run succeeded."""
    base: Result | None
    baselines: frozenset[str] = frozenset()
    """The names of the runs that a study sets this one against."""
    warnings: Sequence[Caveat] = ()


@dataclass(frozen=True)
class Runs:
    title: str
    description: str
    common: Table
    figures: list[Figure]
    entries: list[Entry]


def text_of(value: object) -> object:
    """A setting's value as a table shows it. Numbers stay numbers."""
    if isinstance(value, list):
        return " + ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else value


def describe(values: Table) -> str:
    plain = ("label", "policy", "workload", "graph")
    words = (f"{'' if n in plain else n + '='}{text_of(v)}" for n, v in values.items())
    return " ".join(words) or "the run"


def check_column(name: str, axes: Iterable[str]) -> PccsimError | None:
    known = [*axes, *_COLUMNS]
    return None if name in known or name.startswith(_PREFIXES) else unknown("column", name, known)


def _process(run: Run, base: Run | None, index: int) -> Row:
    """The columns of one workload, in a run that has several."""
    process = run.processes[index]
    row = process.model_dump(include={"walks", "promotions", "huge_bytes", "user_cycles"})
    if base and (speedup := ratio(base.processes[index].user_cycles, process.user_cycles)):
        row["speedup"] = speedup
        if (margin := process_speedup_margin(base, run, index)) is not None:
            row["speedup_ci95"] = margin
    return row


def _figures(run: Run, base: Run | None, ideal: Run | None) -> Row:
    derived, config = derive(run, base, ideal), run.config
    if config.policy.startswith("pcc") and not config.tracker.file:
        derived.pcc_bytes = storage.pcc_bytes(config.pcc.model_dump())
    row = derived.model_dump() | run.totals.model_dump()
    parts = {"tracker": run.tracker, "driver": run.driver}
    if len(run.processes) > 1:
        parts |= {f"process{n}": _process(run, base, n) for n in range(len(run.processes))}
    return row | {f"{part}.{name}": n for part, own in parts.items() for name, n in own.items()}


def _entry(
    values: Table, name: str, results: Sequence[Result | None], baselines: Iterable[str] = ()
) -> Entry:
    """`results` are the run's own, base's and ideal's."""
    result = results[0]
    good = [each if each and each.status == "ok" else None for each in results]
    run, base, ideal = (each.run if each else None for each in good)
    row = {axis: text_of(value) for axis, value in values.items()}
    if result:
        row |= {"policy": policies.label(result.config.policy), "engine": result.engine}
        row["seed"] = result.config.seed
    row |= {"status": result.status if result else "not run", "run": name}
    warnings = []
    if run:
        row |= _figures(run, base, ideal)
        beaten = run_warnings.against_ideal(run, base, ideal)
        warnings = run.warnings + [each for each in beaten if each not in run.warnings]
        row["warnings"] = " ".join(dict.fromkeys(warning.kind for warning in warnings))
    elif result:
        row["error"] = result.run.error or ""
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


def _setup(result: Result) -> str:
    """Outside a study, a run's baselines are the base and ideal runs with the same setup."""
    shared: tuple[str, ...] = (
        "engine",
        "cpu",
        "seed",
        "workloads",
        "machine",
        "sample",
        "kernel",
        "gem5",
        "image",
    )
    binding = ("cpu_bind", "mem_bind", "mem_mode", "data_node", "page_tables", "move_to")
    shared += ("mmu", "vm")
    config = result.config
    return repr([config.model_dump(include={*shared}), config.os.model_dump(include={*binding})])


def read(folder: Path) -> Runs:
    """Reads a study's folder, a run's folder, or any folder whose subfolders are runs."""
    if (folder / MANIFEST).exists():
        return _study(folder)
    files = [*folder.glob("result.json"), *sorted(folder.glob("*/result.json"))]
    results = [Result.load(file) for file in files]
    if not results:
        raise PccsimError(f"{folder} holds no study, and no result.json in it or its folders")
    fixed = {(r.config.policy, _setup(r)): r for r in results}
    entries = []
    for result in results:
        name = result.folder.resolve().name
        others = [fixed.get((policy, _setup(result))) for policy in ("base", "ideal")]
        entries.append(_entry({"label": name}, name, [result, *others]))
    return Runs(folder.resolve().name, "", {}, [], entries)


def as_csv(rows: Sequence[Row]) -> str:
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
