"""Draws the plot of a comparison."""

from collections.abc import Sequence
from pathlib import Path

from pccsim.schema.metrics import Row
from pccsim.support.units import MIB, MILLION

_PANELS = (
    ("walks", "Data walks (millions)", MILLION, "%.2f"),
    ("peak_huge_bytes", "In huge pages at the peak (MiB)", MIB, "%.0f"),
    ("speedup", "Speedup over base", 1, "%.3f"),
)


def comparison(rows: Sequence[Row], caption: str, path: Path) -> None:
    # Importing Matplotlib takes a second, which no other command should pay.
    import matplotlib
    from matplotlib.figure import Figure

    panels = [panel for panel in _PANELS if panel[0] in rows[0]]
    names = [row["policy"] for row in rows]
    colours = ["#0072b2" if name.startswith("pcc") else "#999999" for name in names]
    with matplotlib.rc_context({"svg.hashsalt": "pccsim", "svg.fonttype": "none"}):
        figure = Figure(
            figsize=(3.6 * len(panels) + 1, 1.2 + 0.4 * len(rows)), layout="constrained"
        )
        figure.suptitle(caption, parse_math=False, fontsize=11)
        all_axes = figure.subplots(1, len(panels), sharey=True)
        for axes, (key, label, unit, style) in zip(all_axes, panels, strict=True):
            margins = [row.get(f"{key}_ci95", 0) for row in rows]
            widths = [row[key] / unit for row in rows]
            bars = axes.barh(names, widths, xerr=margins if any(margins) else None, color=colours)
            axes.bar_label(bars, fmt=style, padding=3)
            axes.set_xlabel(label)
            axes.margins(x=0.2)
            axes.spines[["top", "right"]].set_visible(False)
        all_axes[0].invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})
