"""Sorts a figure's runs into series, so that none is lost and no mark mixes unlike runs."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from pccsim.config.declarations import settings_of
from pccsim.reports import labels
from pccsim.runs import effects
from pccsim.runs.pairing import BASELINES
from pccsim.schema.metrics import Row
from pccsim.studies.study import Figure
from pccsim.studies.table import Entry, text_of


@dataclass
class Series:
    name: str
    value: object
    """That of the figure's `series` column, if its runs have one."""
    is_level: bool
    """Whether its runs have no x, so that each is a line across the panel."""
    rows: list[Row] = field(default_factory=list)
    bars: Mapping[object, Sequence[object]] = field(default_factory=dict)
    """For each baseline's run, the values of x whose bars are set against it."""


def with_defaults(entry: Entry, columns: Iterable[str | None]) -> Entry:
    """A point that leaves a setting out still has a value for it, if its run reads the setting."""
    missing = {name for name in columns if name and name not in entry.row}
    if not missing or not entry.result or entry.row["policy"] in BASELINES:
        return entry
    config = entry.result.config
    found = {
        each.name: text_of(each.value) if isinstance(each.value, int | float) else each.text
        for each in settings_of(config)
        if each.name in missing and each.value is not None and effects.reads(config, each.name)
    }
    return replace(entry, row=entry.row | found)


def _served(spec: Figure, entries: Iterable[Entry]) -> dict[object, list[object]]:
    found: dict[object, list[object]] = {}
    for entry in entries:
        if spec.kind == "bar" and spec.x in entry.row:
            for run in entry.baselines:
                found.setdefault(run, []).append(entry.row[spec.x])
    return found


def _varies(rows: Iterable[Row], name: str, within: Sequence[str | None]) -> bool:
    """Whether two rows that agree in the columns `within` differ in the column `name`."""
    seen: dict[Hashable, object] = {}
    for row in rows:
        key = repr([row.get(each or "") for each in within])
        if seen.setdefault(key, row.get(name)) != row.get(name):
            return True
    return False


def _telling_apart(spec: Figure, panels: Sequence[Sequence[Row]], axes: Sequence[str]) -> list[str]:
    """The study's axes that the figure does not show, and in which the runs of a mark differ."""
    more: list[str] = []
    for name in axes:
        others = ["seed", *(each for each in axes if each != name)]
        # A measured x that follows this axis tells its runs apart, though two may share a value.
        if spec.x not in axes and any(_varies(rows, spec.x, others) for rows in panels):
            continue
        if any(_varies(rows, name, [spec.x, spec.series, *more]) for rows in panels):
            more.append(name)
    return more


def _name(spec: Figure, row: Row, more: Sequence[str], *, is_level: bool) -> str:
    is_named = spec.series in row and spec.series != spec.x
    if is_level and row["policy"] in BASELINES:
        words = [row["policy"]]
    elif is_named:
        words = [labels.value(spec.series, row[spec.series or ""])]
    else:
        words = [row["policy"]] * (is_level or spec.series not in (None, spec.x))
    words += [labels.in_words({name: row[name]}) for name in more if name in row]
    if is_level and row["policy"] not in BASELINES:
        words.append(f"no {labels.words(spec.x)}")
    return ", ".join(dict.fromkeys(words))


def of(spec: Figure, entries: Sequence[Entry], panels: Sequence[Set[int]]) -> list[Series]:
    """Those with marks come first. Runs that differ only in their seeds share a series.

    Each of `panels` has the id() of the rows that it shows.
    """
    entries = [entry for entry in entries if any(id(entry.row) in panel for panel in panels)]
    names = {"label": None, "policy": None} | {n: None for e in entries for n in e.values}
    axes = [name for name in names if name != "seed"]
    bars = _served(spec, entries)
    found: dict[tuple[bool, str], Series] = {}
    for is_level in (False, True):
        rows = [entry.row for entry in entries if (spec.x not in entry.row) == is_level]
        # A baseline's line has its policy's name, whatever the series are.
        by = spec.model_copy(update={"series": "policy"}) if is_level else spec
        parts = [[row for row in rows if id(row) in panel] for panel in panels]
        if is_level and spec.x in axes:
            # Baselines whose lines are over different bars can share a name.
            parts = [
                [row | {spec.x: x} for row in part for x in bars.get(row["run"], [None])]
                for part in parts
            ]
        # Lines that lie on each other, as base's speedups do, need only one name.
        alike = is_level and not _varies(rows, spec.y, ["policy"])
        more = [] if spec.kind == "pareto" or alike else _telling_apart(by, parts, axes)
        for row in rows:
            name = _name(spec, row, more, is_level=is_level)
            value = row.get(spec.series or "")
            own = found.setdefault((is_level, name), Series(name, value, is_level, bars=bars))
            own.rows.append(row)
    marked = {name for is_level, name in found if not is_level}
    for each in found.values():
        if each.is_level and each.name in marked:
            each.name += f", no {labels.words(spec.x)}"
    return list(found.values())
