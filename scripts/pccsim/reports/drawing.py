"""The style, colours and layout that all of a report's figures share."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pccsim.studies.table import Entry

STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}
# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#666666", "#f0e442")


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
            names.add("QEMU" if config.engine == "qemu" else f"gem5 {config.cpu}{sampled}")
    return "; ".join(sorted(names))


def short(text: object, width: int = 48) -> str:
    return "\n".join(textwrap.wrap(str(text), width, max_lines=2, placeholder=" …"))


def panels(count: int, width: float = 3.6, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = ceil(count / columns)
    figure = Figure(figsize=(width * columns + 1.6, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]
