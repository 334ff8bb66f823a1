"""Prints results as tables on the terminal."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from pccsim.results.run import Program, Run
from pccsim.runs import advice as advising
from pccsim.runs.plots import printable
from pccsim.schema.metrics import Row
from pccsim.support.units import MIB, MILLION


def _mebibytes(size: float) -> str:
    return f"{round(size / MIB):,}"


def _millions(count: float) -> str:
    return f"{count / MILLION:,.1f}M" if count else "0"


_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "walks": ("page walks", "{:,}".format),
    "removable_walks_removed": ("share of\nideal's gain", "{:.1%}".format),
    "peak_huge_bytes": ("peak huge\nMiB", _mebibytes),
    "peak_bloat_bytes": ("extra\nMiB", _mebibytes),
    "promotions": ("promotions", "{:,}".format),
    "scan_instructions": ("cost of\nscanning", _millions),
    "promotion_work": ("cost of\npromoting", _millions),
    "kernel_work": ("other\nkernel work", _millions),
    "cycles": ("cycles", "{:,}".format),
    "cycles_ci95": ("95% interval", "±{:,}".format),
    "speedup": ("speedup", "{:.3f}".format),
    "speedup_ci95": ("95%\ninterval", "±{:.3f}".format),
    "speedup_without_policy": ("if the policy\nwere free", "{:.3f}".format),
    "requests_per_second": ("requests\na second", "{:,}".format),
    "median_request_cycles": ("cycles of the\nmedian request", "{:,}".format),
    "p99_request_cycles": ("99th\npercentile", "{:,}".format),
    "longest_request_cycles": ("longest", "{:,}".format),
}
_TEXT_WIDTH = 100
_CODE_WIDTH = 70
_MOST_PROGRAMS = 10
_LEGEND = {
    "removable_walks_removed": "Ideal's gain is the walks that it saves over base.",
    "peak_bloat_bytes": "Extra MiB is peak resident memory beyond base's.",
    "scan_instructions": "Costs count instructions and string accesses. Faults are other work.",
}
_SUMMARY = (
    "instructions accesses l2_hits walks dumps interrupts promotions failed_promotions demotions "
    "footprint_bytes budget_bytes huge_bytes peak_huge_bytes mean_huge_bytes cycles user_cycles "
    "kernel_cycles policy_cycles scan_cycles walk_cycles requests requests_per_second "
    "median_request_cycles p99_request_cycles longest_request_cycles"
)


def show(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numbers and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if numbers or not console.is_terminal:
        console.width = 300  # so that no figure is folded
    console.print(table)


def _costs(row: Row) -> Row:
    """One string instruction can clear or copy a page, so each of its accesses counts too."""
    return {
        "promotion_work": row["policy_instructions"] + row.get("policy_string_accesses", 0),
        "kernel_work": row["kernel_instructions"] + row.get("kernel_string_accesses", 0),
    }


def comparison(rows: Sequence[Row]) -> None:
    rows = [row | _costs(row) if row["status"] == "ok" else row for row in rows]
    columns = {name: each for name, each in _COLUMNS.items() if any(name in row for row in rows)}
    cells = [
        [row["policy"], *(f(row[name]) if name in row else "" for name, (_, f) in columns.items())]
        for row in rows
    ]
    for row, line in zip(rows, cells, strict=True):
        if row["status"] != "ok":
            line[1] = "failed"
    show(["policy", *(heading for heading, _ in columns.values())], cells, numbers=True)
    notes = [note for name, note in _LEGEND.items() if name in columns]
    paired = any(row["policy"] == "ideal" and "bloat_bytes" in row for row in rows)
    if paired and "removable_walks_removed" not in columns:
        notes.append("Ideal saves too few of base's walks for a share of them to mean anything.")
    print(textwrap.fill(" ".join(notes), _TEXT_WIDTH))


def advice(folder: Path) -> None:
    """What a run's source profile suggests, if it has one."""
    if not (rows := advising.read(folder)):
        return
    cells = [
        [
            printable(row["name"])
            + f"\n  {printable(row['code'])[:_CODE_WIDTH]}" * bool(row["code"]),
            _mebibytes(row["bytes"]),
            f"{row['share_of_walks']:.1%}",
            _mebibytes(row["bloat_bytes"]),
        ]
        for row in rows
    ]
    print()
    show(["give huge pages to", "MiB", "walks\nremoved", "extra\nMiB"], cells, numbers=True)
    total = sum(row["share_of_walks"] for row in rows)
    print(
        f"That should remove about {total:.0%} of the walks. To check that, run the program "
        f"with --policy {folder / advising.LIST}"
    )


def warnings(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"Warning: {message}")


def _programs(programs: Sequence[Program]) -> None:
    busiest = sorted(programs, key=lambda each: -(each.instructions or 0))[:_MOST_PROGRAMS]
    rows = [each.model_dump() for each in busiest]
    names = [name for name in ("instructions", "walks", "user_cycles") if name in rows[0]]
    print()
    # A name may hold a terminal's escape codes.
    cells = [
        [ascii(row["name"])[1:-1], *(f"{row[n]:,}" if n in row else "" for n in names)]
        for row in rows
    ]
    show(["program", *names], cells, numbers=True)
    if len(programs) > len(busiest):
        print(f"result.json has {len(programs) - len(busiest)} more programs.")


def summary(run: Run) -> None:
    metrics = run.totals.model_dump()
    rows = [[name, f"{metrics[name]:,}"] for name in _SUMMARY.split() if name in metrics]
    if run.sampling:
        rows.append(["cycles, 95% interval", f"±{run.sampling.cycles_ci95:,}"])
    show(["metric", "in the region of interest"], rows, numbers=True)
    if len(run.programs or []) > 1:
        _programs(run.programs or [])
