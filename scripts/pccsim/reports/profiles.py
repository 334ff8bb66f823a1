"""Draws one run's walks.csv and reuse.csv."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from pccsim.reports.breakdowns import events
from pccsim.reports.drawing import COLOURS, Chart, engines, short, wide
from pccsim.reports.labels import in_words
from pccsim.results.files import Result
from pccsim.runs import sources
from pccsim.studies.table import Entry
from pccsim.support.units import MILLION

LOW_REUSE = 1024
"""The paper's bound on a low reuse distance: the entries of its L2 TLB."""
Region = tuple[int, int]
"""A workload's number, and an address."""
_MOST_ROWS = 512
_MOST_PAGES = 64
_MOST_LABELS = 30


def _table(path: Path) -> NDArray[np.float64]:
    """Reads a CSV file as doubles, which hold any user address or count exactly."""
    lines = path.read_text().splitlines()[1:] if path.exists() else []
    return np.loadtxt(lines, delimiter=",", ndmin=2) if lines else np.empty((0, 5))


def _walks(result: Result) -> Iterator[tuple[Region, int, int, int]]:
    """Yields a region, the start and end of a stretch of time, and the walks in that stretch."""
    owners = {
        root: number
        for number, process in enumerate(result.run.processes)
        for root in (process.root, *(process.roots or ()))
    }
    for start, end, root, address, walks in (
        _table(result.folder / "walks.csv").astype(int).tolist()
    ):
        if root in owners:
            yield (owners[root], address), start, end, walks


def _promoted(result: Result) -> list[tuple[Region, str]]:
    owners = {str(process.pid): n for n, process in enumerate(result.run.processes)}
    # The log gives process IDs. A child's workload is known only if the run has just one.
    log = (e for e in events(result, "promote") if e["id"] in owners or len(owners) == 1)
    return [((owners.get(e["id"], 0), int(e["address"], 16)), e["round"]) for e in log]


def _allocations(result: Result) -> dict[Region, str]:
    """For each region, the allocation with the most walks there, if the run has that profile."""
    rows = sources.read(result.folder / sources.REGIONS)
    return {(int(row["workload"]), int(row["address"], 16)): row["name"] for row in rows}


def _mark_allocations(axes: Axes, names: Sequence[str]) -> None:
    """Names each stretch of rows that is tall enough, and rules a line under it."""
    ticks, first = {}, 0
    for name, rows in groupby(names):
        count = len(list(rows))
        if count >= len(names) / _MOST_LABELS:
            ticks[first + (count - 1) / 2] = short(name, 44, 1)
            for edge in (first, first + count):
                axes.axhline(edge - 0.5, color="#888888", linewidth=0.4)
        first += count
    axes.set_yticks(list(ticks), list(ticks.values()), fontsize=7)


def _name(result: Result, region: Region) -> str:
    processes = result.run.processes
    owner = f"{processes[region[0]].workload} " * (len(processes) > 1)
    for name, array in processes[region[0]].arrays.items():
        if array.address <= region[1] < array.address + array.bytes:
            return f"{owner}{name}+{(region[1] - array.address) >> 20}M"
    return f"{owner}{region[1]:#x}"


def heat_map(entry: Entry) -> Chart | None:
    result = entry.result
    cells = list(_walks(result)) if result else []
    if not result or not cells:
        return None
    regions = sorted({region for region, *_ in cells})
    merged, span = -(-len(regions) // _MOST_ROWS), cells[0][2] - cells[0][1]
    row_of = {region: n // merged for n, region in enumerate(regions)}
    grid = np.zeros((row_of[regions[-1]] + 1, max(end for _, _, end, _ in cells) // span))
    for region, start, _, walks in cells:
        grid[row_of[region], start // span] += walks
    figure, axes = wide(4)
    extent = (0, grid.shape[1] * span / MILLION, -0.5, grid.shape[0] - 0.5)
    image = axes.imshow(
        np.where(grid > 0, grid, np.nan),
        origin="lower",
        aspect="auto",
        extent=extent,
        norm=LogNorm(1, max(grid.max(), 10)),
        cmap="Blues",
        interpolation="nearest",
    )
    figure.colorbar(image, label="Walks", format=EngFormatter(sep=""))
    times = result.run.rounds or {}
    marks = [
        (times[n] / MILLION, row_of[r]) for r, n in _promoted(result) if n in times and r in row_of
    ]
    if marks:
        axes.plot(*zip(*marks, strict=True), "x", ms=5, color=COLOURS[1], label="Promotion")
        figure.legend(loc="outside lower right")

    def label(row: float, _: int) -> str:
        index = int(row) * merged
        return _name(result, regions[index]) if 0 <= index < len(regions) else ""

    if (named := _allocations(result)) and not any(p.arrays for p in result.run.processes):
        _mark_allocations(axes, [named.get(region, "") for region in regions[::merged]])
    else:
        axes.yaxis.set_major_locator(MaxNLocator(12, integer=True))
        axes.yaxis.set_major_formatter(FuncFormatter(label))
    axes.set_xlabel("User accesses (millions)")
    title = f"Walks by address and time: {in_words(entry.values)}"
    figure.suptitle(f"{short(title, 90)} ({engines([entry])})")
    return Chart(title, f"Each row is {merged} of the 2MB regions that made a walk.", figure)


def bought(entry: Entry) -> Chart | None:
    """The walks that each promotion saved, which takes a profiled base run to compare with."""
    result, base = entry.result, entry.base
    regions = list(dict(_promoted(result))) if result else []
    if not (result and base and regions and (base.folder / "walks.csv").exists()):
        return None
    saved: Counter[Region] = Counter()
    for sign, run in ((1, base), (-1, result)):
        for region, _, _, walks in _walks(run):
            saved[region] += sign * walks
    figure, axes = wide(3)
    shown = regions[:_MOST_PAGES]
    axes.bar(range(len(shown)), [saved[region] for region in shown], color=COLOURS[0])
    names = [_name(result, region) for region in shown]
    axes.set_xticks(range(len(shown)), names, rotation=60, ha="right", fontsize=6)
    axes.set(xlabel="Huge pages, in the order of promotion", ylabel="Walks saved")
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    title = f"What each huge page bought: {in_words(entry.values)}"
    figure.suptitle(f"{short(title, 90)} ({engines([entry])})")
    caption = f"Base's walks in the region, less this run's; {len(shown)} of {len(regions)} pages."
    return Chart(title, caption, figure)


def reuse(entry: Entry) -> Chart | None:
    table = _table(entry.result.folder / "reuse.csv") if entry.result else np.empty(0)
    if not len(table):
        return None
    _, _, accesses, small, huge = table.T
    classes = {
        "TLB-friendly": (small < LOW_REUSE, COLOURS[2]),
        "High-reuse, TLB-sensitive": ((small >= LOW_REUSE) & (huge < LOW_REUSE), COLOURS[0]),
        "Low-reuse": ((small >= LOW_REUSE) & (huge >= LOW_REUSE), COLOURS[1]),
    }
    figure, axes = wide(4)
    for name, (chosen, colour) in classes.items():
        share = accesses[chosen].sum() / accesses.sum()
        label = f"{name}\n{chosen.sum():,} pages, {share:.1%} of accesses"
        points = (small[chosen] + 1, huge[chosen] + 1)
        axes.plot(*points, ".", ms=2, color=colour, label=label, rasterized=True)
    axes.axvline(LOW_REUSE, color="black", linewidth=0.6)
    axes.axhline(LOW_REUSE, color="black", linewidth=0.6)
    axes.set(xscale="log", xlabel="Reuse distance of the 4KB page, plus 1")
    axes.set(yscale="log", ylabel="Reuse distance of its 2MB region, plus 1")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
        axis.set_minor_formatter("")
    figure.legend(loc="outside right center", markerscale=5)
    title = f"Page reuse distance: {in_words(entry.values)}"
    figure.suptitle(f"{short(title, 90)} ({engines([entry])})")
    caption = "The mean number of accesses to other pages between two to a page that is reused."
    return Chart(title, caption, figure)
