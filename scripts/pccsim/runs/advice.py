"""Chooses the few allocations that huge pages would help most, and lists their regions."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pccsim.guest.replay import MAX_STEPS
from pccsim.runs import spreadsheets
from pccsim.schema.metrics import Row
from pccsim.support import cache
from pccsim.support.units import HUGE_PAGE, KIB

LIST, _SUMMARY = "advice.csv", "advice.json"
_MOST = 5
# Advice ends once it has this share of the walks that huge pages can remove.
_ENOUGH = 0.95
_WORTH_NAMING = 0.01

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Region(Generic[Key]):
    workload: int
    address: int
    start: int
    """The user accesses before its first walk once all of it was mapped."""
    early_walks: int
    """Its walks before then, when no huge page could have covered it."""
    pages: int
    """The most of its 4KB pages that were seen to be mapped."""
    promotable: bool
    walks: Counter[Key]
    """By allocation."""


def _removed(chosen: Sequence[Region[Key]], regions: Sequence[Region[Key]], entries: int) -> float:
    """An estimate of the walks that huge pages in the chosen regions would remove.

    Those are all their own, and some of the others'. The chosen regions held the L2 TLB's entries
    in proportion to their walks, and those entries now keep the busiest pages that are left.
    """
    removed: float = sum(region.walks.total() - region.early_walks for region in chosen)
    freed = entries * removed / sum(region.walks.total() for region in regions) - len(chosen)
    taken = set(map(id, chosen))
    left = [region for region in regions if id(region) not in taken and region.pages]
    for region in sorted(left, key=lambda region: -region.walks.total() / region.pages):
        kept = max(min(region.pages, freed), 0)
        removed += kept * max(region.walks.total() / region.pages - 1, 0)
        freed -= kept
    return removed


def write(
    regions: Sequence[Region[Key]], allocations: Mapping[Key, Row], entries: int, out: Path
) -> None:
    """`entries` is the size of the L2 TLB. Each row's share is what it adds to those above it."""
    whole = sum(row["walks"] for row in allocations.values())
    left = [region for region in regions if region.promotable]
    most, so_far = _removed(left, regions, entries) if left else 0, 0.0
    rows: list[Row] = []
    chosen: list[Region[Key]] = []
    while left and len(rows) < _MOST and so_far < _ENOUGH * most:
        walks = Counter[Key]()
        for region in left:
            walks.update(region.walks)
        ((best, _),) = walks.most_common(1)
        own = [region for region in left if best in region.walks]
        added = _removed(chosen + own, regions, entries) - so_far
        if added < _WORTH_NAMING * whole or len(chosen) + len(own) > MAX_STEPS:
            break
        left = [region for region in left if best not in region.walks]
        chosen, so_far = chosen + own, so_far + added
        rows.append(
            {name: allocations[best][name] for name in ("name", "kind", "code", "bytes")}
            | {"share_of_walks": added / whole, "huge_bytes": HUGE_PAGE * len(own)}
            | {"bloat_bytes": sum(HUGE_PAGE - 4 * KIB * region.pages for region in own)}
        )
    cache.write_atomically(out / _SUMMARY, json.dumps(rows, indent=1) + "\n")
    steps = [
        {"time": region.start, "address": f"{region.address:#x}", "workload": region.workload}
        for region in sorted(chosen, key=lambda region: region.start)
    ]
    if steps:
        cache.write_atomically(out / LIST, spreadsheets.as_csv(steps, list(steps[0])))


def read(folder: Path) -> list[Row]:
    """There is none if the run has no profile."""
    file = folder / _SUMMARY
    return list(json.loads(file.read_text())) if file.exists() else []
