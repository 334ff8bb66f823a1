"""Keeps a run's maps of physical memory in memory.csv, and draws them in memory.svg."""

import csv
from collections.abc import Iterator
from itertools import groupby
from math import ceil, sqrt
from pathlib import Path

from pccsim.guest.blocks import Block, MemoryMap

Maps = dict[str, MemoryMap]
MOMENTS = {
    "fragmented": "After fragmenting",
    "begin": "When measuring starts",
    "end": "When measuring ends",
}
# The colours grow darker as a block gets harder to free, so that they also read in grey.
KINDS = {
    "free": ("Free", "#ffffff"),
    "huge": ("A huge page", "#c9ecc0"),
    "cache": ("Mostly page cache", "#f0d264"),
    "reserved": ("A partly used reservation", "#b5b0e8"),
    "anonymous": ("Mostly anonymous 4KB pages", "#56a0dc"),
    "polluted": ("Unmovable and movable pages", "#c23b00"),
    "unmovable": ("Unmovable pages only", "#2b1a3d"),
}
_CELL, _LINE = 10, 20


def load(folder: Path) -> Maps:
    with (folder / "memory.csv").open(newline="") as stream:
        moments = groupby(csv.DictReader(stream), lambda row: row["moment"])
        return {moment: MemoryMap.of(rows) for moment, rows in moments}


def grid(memory: MemoryMap) -> list[list[str]]:
    """The kinds of the blocks that Linux can use, in rows and in the order of their addresses."""
    kinds = [block.kind for block in memory.blocks if block.kind != "unusable"]
    across = 8 * ceil(sqrt(len(kinds)) / 8)
    return [kinds[first : first + across] for first in range(0, len(kinds), across)]


def _cell(x: int, y: int, kind: str) -> str:
    return f'<use href="#c" x="{x}" y="{y}" fill="{KINDS[kind][1]}"/>'


def _svg(maps: Maps) -> Iterator[str]:
    grids = {moment: grid(memory) for moment, memory in maps.items()}
    panel = max(_CELL * max(len(rows[0]) for rows in grids.values()), 150) + _LINE
    legend = len(grids) * panel + _CELL
    height = max(_CELL * max(map(len, grids.values())), _LINE * len(KINDS)) + 4 * _LINE
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{legend + 230}" height="{height}" '
        'font-family="sans-serif" font-size="12" style="background:#fff">'
        f'<defs><rect id="c" width="{_CELL}" height="{_CELL}" stroke="#999" stroke-width=".5"/>'
        "</defs>"
        f'<text x="{_CELL}" y="{_LINE}" font-weight="bold">Physical memory, in 2MB blocks</text>'
    )
    top = 2 * _LINE + _CELL
    for number, (moment, rows) in enumerate(grids.items()):
        left = _CELL + number * panel
        yield f'<text x="{left}" y="{2 * _LINE}">{MOMENTS[moment]}</text>'
        for y, row in enumerate(rows):
            yield "".join(_cell(left + x * _CELL, top + y * _CELL, k) for x, k in enumerate(row))
    for number, (kind, (label, _)) in enumerate(KINDS.items()):
        y = top + number * _LINE
        yield f'{_cell(legend, y, kind)}<text x="{legend + 16}" y="{y + _CELL}">{label}</text>'
    yield "</svg>\n"


def save(maps: Maps, folder: Path) -> None:
    with (folder / "memory.csv").open("w", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["moment", *Block._fields])
        writer.writerows((moment, *block) for moment in maps for block in maps[moment].blocks)
    # Importing Matplotlib would add a second to every run.
    (folder / "memory.svg").write_text("\n".join(_svg(maps)))
