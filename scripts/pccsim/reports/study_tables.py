"""Fills in the tables of a published study's README.md, from the runs.csv beside it.

docs/developing.md describes the comment that asks for a table.
"""

import csv
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import Field

from pccsim.config.values import Group
from pccsim.reports import labels
from pccsim.support.errors import PccsimError
from pccsim.support.units import MIB, MILLION

_TABLE = re.compile(r"(<!-- table\n(.*?)-->\n)(?:\|.*?\n)*", re.DOTALL)
Run = Mapping[str, str]


class Request(Group):
    rows: list[str]
    show: list[str]
    columns: tuple[str, ...] = ()
    only: dict[str, list[str]] = Field(default_factory=dict)
    without: dict[str, list[str]] = Field(default_factory=dict)
    folder: str = "."

    def takes(self, run: Run) -> bool:
        wanted = run["status"] != "not run" and all(
            run[name] in values for name, values in self.only.items()
        )
        return wanted and not any(run[name] in values for name, values in self.without.items())


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _figure(run: Run, column: str) -> str:
    if run["status"] != "ok" or not run.get(column):
        return "" if run["status"] == "ok" else run["status"]
    number, unit = float(run[column]), labels.unit(column.rpartition(".")[2])
    if unit == "share":
        return f"{number:z.1%}"
    if unit == "ratio":
        margin = float(run.get(f"{column}_ci95") or 0)
        return f"{number:.2f}" + f" ± {margin:.2f}" * bool(margin)
    if unit == "bytes" and column != "pcc_bytes":
        return f"{round(number / MIB):,}MiB"
    if abs(number) >= MILLION:
        return f"{number / MILLION:,.2f}M"
    return f"{number:,.0f}" if number % 1 == 0 or number >= 10 else f"{number:.3g}"


def _table(request: Request, folder: Path) -> str:
    with (folder / request.folder / "runs.csv").open(newline="") as stream:
        runs = list(filter(request.takes, csv.DictReader(stream)))
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for run in runs:
        row = cells.setdefault(tuple(run[name] for name in request.rows), {})
        across = ", ".join(filter(None, (run[name] for name in request.columns)))
        figures = {f"`{name}`": _figure(run, name) for name in request.show}
        new = {across: " / ".join(figures.values())} if request.columns else figures
        if row.keys() & new.keys():
            raise PccsimError(f"{folder}: two runs fall in one cell of the table of {request.show}")
        row |= new
    if not cells:
        raise PccsimError(f"{folder}: no run is in the table of {request.show}")
    headings = list(dict.fromkeys(name for row in cells.values() for name in row))
    body = [[*key, *(row.get(name, "") for name in headings)] for key, row in cells.items()]
    return markdown([*(f"`{name}`" for name in request.rows), *headings], body)


def pages(root: Path) -> dict[Path, str]:
    """The text that each study's README.md should have."""

    def filled(file: Path) -> str:
        return _TABLE.sub(
            lambda found: found[1] + _table(Request(**tomllib.loads(found[2])), file.parent),
            file.read_text(),
        )

    return {file: filled(file) for file in sorted(root.glob("*/README.md"))}
