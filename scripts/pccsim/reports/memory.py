"""Draws maps of physical memory, with a cell for each 2MB block."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pccsim.reports import breakdowns
from pccsim.reports.drawing import Chart, engines, names
from pccsim.runs import memory_maps
from pccsim.runs.memory_maps import KINDS, MOMENTS
from pccsim.studies.table import Entry

_MOST_RUNS = 8


def _shows_something(entry: Entry) -> bool:
    """In clean memory with no huge page or reservation, a map is only the program's size."""
    return any(entry.row.get(name) for name in ("huge_bytes", "reserved_bytes", "giant_bytes"))


def maps(entries: Sequence[Entry]) -> Chart | None:
    """A row for each run. If some runs were fragmented, only those are drawn."""
    found = [e for e in entries if e.result and (e.result.folder / "memory.csv").exists()]
    fragmented = [e for e in found if "fragmentation_reached" in e.row]
    shown, note = breakdowns.sample(fragmented or list(filter(_shows_something, found)), _MOST_RUNS)
    if not shown:
        return None
    if 0 < len(fragmented) < len(found):
        note += " The runs whose memory was not fragmented are left out."
    elif not fragmented and not all(map(_shows_something, found)):
        note += " The runs that ended with no huge page or reservation are left out."
    moments = [moment for moment in MOMENTS if fragmented or moment != "fragmented"]
    figure = Figure(figsize=(7, 1.25 * len(shown) + 1), layout="constrained")
    panels = figure.subplots(len(shown), len(moments), squeeze=False)
    colours = ListedColormap([colour for _, colour in KINDS.values()])
    for entry, row, label in zip(shown, panels, names(shown, 28), strict=True):
        assert entry.result
        memory = memory_maps.load(entry.result.folder)
        for moment, axes in zip(moments, row, strict=True):
            rows = memory_maps.grid(memory[moment])
            cells = np.full((len(rows), len(rows[0])), np.nan)
            for number, kinds in enumerate(rows):
                cells[number, : len(kinds)] = [list(KINDS).index(kind) for kind in kinds]
            axes.pcolor(
                cells, cmap=colours, vmin=0, vmax=len(KINDS), edgecolors="#999999", linewidth=0.1
            )
            axes.set(xticks=[], yticks=[], ylim=(len(rows), 0), frame_on=False)
        row[0].set_ylabel(label, rotation=0, ha="right", va="center", fontsize=7)
    for moment, axes in zip(moments, panels[0], strict=True):
        axes.set_title(MOMENTS[moment])
    keys = [Patch(facecolor=c, edgecolor="#999999", label=name) for name, c in KINDS.values()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    figure.suptitle(f"Physical memory ({engines(shown)})")
    caption = "Each cell is a 2MB block that Linux can use, in the order of their addresses."
    return Chart("Physical memory", caption + note, figure)
