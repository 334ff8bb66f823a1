"""Reads what a run promoted, and finds the same regions in a process on the host."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from pathlib import Path

from pccsim.guest.report import Reading
from pccsim.results import migration
from pccsim.results.files import Result
from pccsim.schema.outcome import Outcome
from pccsim.support.errors import PccsimError
from pccsim.support.units import HUGE_PAGE, MIB

_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p \w+ 00:00 0 *(?:\[heap\])?$", re.MULTILINE)
# Linux joins a mapping to its small neighbours, and those differ from the guest's.
_SLACK = MIB

Extent = tuple[int, int]
"""The start and the end of a mapping."""


@dataclass(frozen=True)
class Promotion:
    progress: float
    """The share of the region of interest that came before it, in user accesses."""
    address: int
    extents: tuple[Extent, ...]
    """The guest's mapping that held it, at every size, since mappings grow, shrink and merge."""

    @property
    def mapping(self) -> Extent:
        """That mapping at its largest."""
        return max(self.extents, key=lambda each: each[1] - each[0])


def promotions(result: Result) -> list[Promotion]:
    run, folder = result.run, result.folder
    events = [event for event in Reading(folder, "end").events() if event["event"] == "promote"]
    if not events:
        return []
    counted = Reading.series(folder, "begin")[0].driver("stats/rounds")
    stored = json.loads((folder / "engine.json").read_bytes())
    roi = Outcome.model_validate(migration.outcome(stored, counted)).measured
    (process,) = run.processes
    if any(int(event["id"]) != process.pid for event in events):
        raise PccsimError("the run promoted memory of child processes; a replay follows only one")
    times = dict(enumerate(roi.rounds, roi.rounds_before))
    ranges = [(start, end) for root, start, end in roi.mappings if root == process.root]
    found = []
    for event in events:
        address, number = int(event["address"], 16), int(event["round"])
        holders = [(start, end) for start, end in ranges if start <= address < end]
        if not holders:
            raise PccsimError(
                f"the run has no record of the mapping at {address:#x}. If an earlier release "
                "made it, make it again with `pccsim rerun`"
            )
        time = times.get(number, 0 if number < roi.rounds_before else run.totals.accesses)
        found.append(Promotion(time / max(run.totals.accesses, 1), address, tuple(holders)))
    return found


def mappings_of(pid: int) -> list[Extent]:
    text = Path(f"/proc/{pid}/maps").read_bytes()
    return [(int(start, 16), int(end, 16)) for start, end in _ANONYMOUS.findall(text)]


def _distance(guest: Extent, host: Extent) -> float:
    """How far apart their starts are, if they have the same start or the same length."""
    alike = guest[0] == host[0] or abs(guest[1] - guest[0] - (host[1] - host[0])) <= _SLACK
    return abs(guest[0] - host[0]) if alike else inf


def locate(
    promotion: Promotion, mappings: list[Extent], known: Collection[Extent] = ()
) -> int | None:
    """The 2MB region that holds most of the same bytes, or None if no mapping is the same one.

    `known` has the host's mappings at other times. If one of those is nearer, it is the same one.
    """
    pairs = [
        (distance, guest, host)
        for guest in promotion.extents
        for host in mappings
        if (distance := _distance(guest, host)) < inf
        and all(distance <= _distance(guest, other) for other in known)
    ]
    if not pairs:
        return None
    _, (start, _), (low, high) = min(pairs)
    wanted = promotion.address - start + low
    nearest = sorted(
        {wanted // HUGE_PAGE, -(-wanted // HUGE_PAGE)}, key=lambda n: abs(n * HUGE_PAGE - wanted)
    )
    fitting = (n * HUGE_PAGE for n in nearest if low <= n * HUGE_PAGE <= high - HUGE_PAGE)
    return next(fitting, None)
