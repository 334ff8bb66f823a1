"""The style, colours and layout that all of a report's figures share."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from pccsim.features import Setup
from pccsim.features.vm import VirtualMachine
from pccsim.reports import labels
from pccsim.runs.plots import printable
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
    "text.usetex": False,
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


def untitled(chart: Chart) -> Chart:
    """For a paper, whose captions do a title's work. The title names the engine, so it moves."""
    heading = " ".join(chart.figure.get_suptitle().split())
    chart.figure.suptitle("").set_in_layout(False)
    return Chart(chart.title, f"{heading}. {chart.caption}", chart.figure)


def engines(entries: Iterable[Entry]) -> str:
    """Names the engines that made these runs, as every figure must."""
    names = set()
    for entry in entries:
        if entry.result:
            config = entry.result.config
            sampled = ", sampled" * config.sample.enabled
            engine = "QEMU" if config.engine == "qemu" else f"gem5 {config.cpu}{sampled}"
            names.add(", ".join([engine, *Setup(config)[VirtualMachine].caption()]))
    return "; ".join(sorted(names))


def short(text: object, width: int = 48, lines: int = 2) -> str:
    return "\n".join(textwrap.wrap(printable(str(text)), width, max_lines=lines, placeholder=" …"))


def distinct(texts: Sequence[str], width: int) -> list[str]:
    """Shortens each text, but never so far that it reads as another does."""
    lines = dict.fromkeys(texts, 2)
    while True:
        cut = {text: short(text, width, count) for text, count in lines.items()}
        uses = Counter(cut.values())
        longer = [text for text, n in lines.items() if uses[cut[text]] > 1 and n < len(text)]
        if not longer:
            return [cut[text] for text in texts]
        lines |= {text: lines[text] + 1 for text in longer}


def names(entries: Sequence[Entry], width: int) -> list[str]:
    """A different name for each run, which leaves out what all the runs share."""
    first = entries[0].values.items() if len(entries) > 1 else ()
    shared = [each for each in first if all(each in e.values.items() for e in entries)]
    texts = [
        labels.in_words({n: v for n, v in e.values.items() if (n, v) not in shared})
        for e in entries
    ]
    uses = Counter(texts)
    texts = [
        f"{t} ({e.row['run'][:6]})" if uses[t] > 1 else t
        for t, e in zip(texts, entries, strict=True)
    ]
    return distinct(texts, width)


def line_count(texts: Iterable[str]) -> int:
    return sum(text.count("\n") + 1 for text in texts)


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
