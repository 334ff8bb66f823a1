"""Results as tables for the terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from pccsim.config.values import MIB
from pccsim.engines.base import Json

_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "walks": ("data walks", "{:,}".format),
    "removable_walks_removed": ("removable\nremoved", "{:.1%}".format),
    "huge_bytes": ("huge MiB", lambda n: f"{n / MIB:,.0f}"),
    "bloat_bytes": ("bloat MiB", lambda n: f"{round(n / MIB):,}"),
    "promotions": ("promotions", "{:,}".format),
    "policy_instructions": ("policy\ninstructions", "{:,}".format),
    "cycles": ("cycles", "{:,}".format),
    "cycles_ci95": ("95% interval", "±{:,}".format),
    "speedup": ("speedup", "{:.3f}".format),
    "speedup_ci95": ("95%\ninterval", "±{:.3f}".format),
    "speedup_without_policy": ("without\npolicy cycles", "{:.3f}".format),
}
_SUMMARY = (
    "instructions accesses l2_hits walks dumps interrupts promotions failed_promotions demotions "
    "footprint_bytes budget_bytes huge_bytes cycles user_cycles kernel_cycles policy_cycles "
    "scan_cycles walk_cycles"
)


def show(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numbers and index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False, emoji=False)
    if numbers or not console.is_terminal:
        console.width = 200  # so that no figure is folded
    console.print(table)


def comparison(rows: Sequence[Json]) -> None:
    columns = {name: column for name, column in _COLUMNS.items() if name in rows[0]}
    cells = [[row["policy"], *(f(row[name]) for name, (_, f) in columns.items())] for row in rows]
    show(["policy", *(heading for heading, _ in columns.values())], cells, numbers=True)


def summary(result: Json) -> None:
    metrics = result["metrics"]
    rows = [[name, f"{metrics[name]:,}"] for name in _SUMMARY.split() if name in metrics]
    if "sampling" in result:
        rows.append(["cycles, 95% interval", f"±{result['sampling']['cycles_ci95']:,}"])
    show(["metric", "in the region"], rows, numbers=True)
