"""Draws the plot of a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pccsim.config import policies
from pccsim.schema.metrics import Row
from pccsim.support.units import MIB, MILLION

_PANELS = (
    ("walks", "Data walks (millions)", MILLION, "%.2f"),
    ("peak_huge_bytes", "In huge pages at the peak (MiB)", MIB, "%.0f"),
    ("speedup", "Speedup over base", 1, "%.3f"),
)
_STYLE: Any = {
    "svg.hashsalt": "pccsim",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
}


def printable(text: str) -> str:
    """Escapes what neither a font nor XML can hold, such as a file name's undecodable bytes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def comparison(rows: Sequence[Row], caption: str, path: Path) -> None:
    # Importing Matplotlib takes a second, which no other command should pay.
    import matplotlib
    from matplotlib.figure import Figure

    panels = [panel for panel in _PANELS if any(panel[0] in row for row in rows)] or _PANELS[:1]
    names = [row["policy"] for row in rows]
    colours = ["#0072b2" if policies.reads_pcc(name) else "#999999" for name in names]
    with matplotlib.rc_context(_STYLE):
        width = 3.6 * len(panels) + max(1, 0.09 * max(map(len, names)))
        figure = Figure(figsize=(width, 1.2 + 0.4 * len(rows)), layout="constrained")
        figure.suptitle(printable(caption), fontsize=11)
        (all_axes,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        for axes, (key, label, unit, style) in zip(all_axes, panels, strict=True):
            margins = [row.get(f"{key}_ci95", 0) for row in rows]
            widths = [row.get(key, 0) / unit for row in rows]
            errors = margins if any(margins) else None
            bars = axes.barh(range(len(rows)), widths, xerr=errors, color=colours)
            absent = ["none" if row["status"] == "ok" else "failed" for row in rows]
            texts = [style % widths[n] if key in row else absent[n] for n, row in enumerate(rows)]
            axes.bar_label(bars, texts, padding=3)
            axes.set_xlabel(label)
            axes.margins(x=0.2)
            axes.spines[["top", "right"]].set_visible(False)
        all_axes[0].set_yticks(range(len(rows)), map(printable, names))
        all_axes[0].invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})
