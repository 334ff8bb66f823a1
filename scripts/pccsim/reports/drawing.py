"""The style, colours and layout that all of a report's figures share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from pccsim.reports import labels
from pccsim.schema.metrics import Row
from pccsim.studies.table import Entry

STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "errorbar.capsize": 2,
    "figure.titlesize": 9,
    "font.size": 8,
    "hatch.linewidth": 0.5,
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#666666", "#f0e442")
# In grey, series are told apart by their lines, or by their hatching on these paler colours.
LINES = ("-", "--", "-.", ":")
FILLS = ("#8cbfdc", "#f2cfb3", "#66c5ab", "#faeccc", "#e0afca", "#ddf0fb", "#b3b3b3")
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "----")
_COLUMN_INCHES = 3.4


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


def engines(entries: Iterable[Entry]) -> str:
    """Names the engines that made these runs, as every figure must."""
    names = set()
    for entry in entries:
        if entry.result:
            config = entry.result.config
            sampled = ", sampled" * config.sample.enabled
            engine = "QEMU" if config.engine == "qemu" else f"gem5 {config.cpu}{sampled}"
            names.add(engine + ", modelled host" * config.vm.enabled)
    return "; ".join(sorted(names))


def short(text: object, width: int = 48) -> str:
    return "\n".join(textwrap.wrap(str(text), width, max_lines=2, placeholder=" …"))


def format_ticks(axis: Axis, name: str, rows: Iterable[Row]) -> None:
    """Shows a share in percent, and large values of any other metric with SI prefixes."""
    if labels.unit(name) == "share":
        axis.set_major_formatter(PercentFormatter(1, symbol=""))
    elif max(abs(row[name]) for row in rows) > 1e4:
        axis.set_major_formatter(EngFormatter(sep=""))


def wide(height: float) -> tuple[Figure, Axes]:
    """One panel, as wide as both columns of a paper."""
    figure = Figure(figsize=(7, height + 0.3), layout="constrained")
    return figure, figure.add_subplot()


def column(count: int) -> tuple[Figure, list[Axes]]:
    """Panels as wide as one column of a paper, with up to three above each other."""
    across = ceil(count / 3)
    down = ceil(count / across)
    figure = Figure(figsize=(_COLUMN_INCHES * across, 2.1 * down + 0.9), layout="constrained")
    return figure, [figure.add_subplot(down, across, n + 1) for n in range(count)]
