"""Turns the simulator's source profile into sources.csv, allocations.csv and callgrind.out.

model/profile/source_profile.cc writes the file that this reads.
"""

import csv
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pccsim.config.settings import Config
from pccsim.results.run import Process
from pccsim.runs import advice, spreadsheets, symbols
from pccsim.runs.advice import Region
from pccsim.runs.plots import printable
from pccsim.runs.symbols import Frame, Place
from pccsim.schema.metrics import Row
from pccsim.support import cache

SOURCES, ALLOCATIONS, REGIONS = "sources.csv", "allocations.csv", "regions.csv"
_RAW = "sources.json"
# In the order of Structure::Kind.
_KINDS = ("unknown", "heap", "mapping", "file", "global", "stack", "allocator", "kernel")
_KERNEL = -1
_COUNTS = ("walks", "kernel_walks", "walk_cycles")


class Allocation(NamedTuple):
    kind: str
    name: str
    site: Frame | None = None
    caller: str = ""


def _text(letters: str) -> str:
    return os.fsdecode(letters.encode("latin-1"))


def _made_by(kind: str, stack: Sequence[Frame], declared: str | None) -> Allocation:
    site, *callers = symbols.past_allocators(stack)
    # With no names, any of the frames may be the one that tells two structures apart.
    caller = " < ".join(frame.text for frame in (callers[:1] if site.function else callers))
    named = next((frame for frame in (site, *callers) if frame.function), site)
    name = site.text if named is site else f"{site.text}, under {named.short_name}"
    return Allocation(kind, declared or name, site, caller)


def _allocation(
    kind: str, name: str, places: Sequence[Place], stack: Sequence[Frame], declared: str | None
) -> Allocation:
    if kind == "global":
        binary = places[0].binary
        # A compiler numbers a function's static variables, as in table.0.
        name = re.sub(r"\.\d+$", "", name) or f"[other data of {Path(binary).name}]"
        return Allocation(kind, name, Frame("", binary, None, None))
    if stack:
        return _made_by(kind, stack, declared)
    return Allocation(kind, name if kind == "file" else f"[{kind}{f' of {name}' * bool(name)}]")


def _where(frame: Frame | None) -> Row:
    row = frame._asdict() if frame else {}
    row |= {"offset": f"{frame.offset:#x}"} if frame and frame.offset is not None else {}
    return {name: value for name, value in row.items() if value is not None}


def _write(path: Path, rows: Iterable[Row], columns: Sequence[str]) -> None:
    busiest = sorted(rows, key=lambda row: (-row["walks"], -row.get("kernel_walks", 0), repr(row)))
    cache.write_atomically(path, spreadsheets.as_csv(busiest, columns))


def _callgrind(counts: Mapping[Frame, Counter[str]], events: Sequence[str]) -> Iterator[str]:
    yield from ("# callgrind format", "version: 1", "creator: pccsim", "positions: line")
    yield f"events: {' '.join(events)}"
    yield f"summary: {' '.join(str(sum(own[e] for own in counts.values())) for e in events)}"
    for number, (frame, own) in enumerate(counts.items(), 1):
        # The format would take a name that starts with a bracket for an abbreviation.
        yield f"fl=({number}) {printable(frame.file)}"
        yield f"fn=({number}) {printable(frame.function or frame.text)}"
        yield " ".join(map(str, (frame.line or 0, *(own[event] for event in events))))


def _declared(processes: Sequence[Process], address: int) -> str | None:
    """A shipped workload has no symbols, but names its arrays."""
    arrays = (each for process in processes for each in process.arrays.items())
    # It maps up to 2MB more than the array, so as to align it.
    return next((name for name, a in arrays if 0 <= a.address - address <= 2 << 20), None)


def write(config: Config, vmlinux: Path, processes: Sequence[Process], out: Path) -> None:
    """Replaces the simulator's file with the tables, and with the advice that follows from them."""
    raw = json.loads((out / _RAW).read_text())
    binaries = {**dict(enumerate(map(_text, raw["files"]))), _KERNEL: str(vmlinux)}

    def place_of(given: Sequence[Any]) -> Place:
        return Place(binaries[given[0]], given[1], _text(given[2]))

    stacks = {number: list(map(place_of, stack)) for number, *_, stack in raw["structures"]}
    frames = symbols.frames_of(
        [*(place_of(row[0]) for row in raw["counts"]), *(p for s in stacks.values() for p in s)]
    )
    allocation_of, sizes = {}, Counter[Allocation]()
    for number, kind, name, size, address, _ in raw["structures"]:
        stack = [frame for place in stacks[number] for frame in frames[place]]
        declared = _declared(processes, address)
        found = _allocation(_KINDS[kind], _text(name), stacks[number], stack, declared)
        allocation_of[number] = found
        sizes[found] += size

    by_code = defaultdict[Frame, Counter[str]](Counter)
    by_data = defaultdict[Allocation, Counter[str]](Counter)
    for place, number, *counts in raw["counts"]:
        own = dict(zip(_COUNTS, counts, strict=True))
        by_code[symbols.own_frame(frames[place_of(place)])].update(own)
        by_data[allocation_of[number]].update(own)

    timed = config.engine == "gem5" and config.cpu != "atomic" and not config.sample.enabled
    events = _COUNTS if timed else _COUNTS[:2]
    place_columns = ("function", "file", "line", "offset")
    code_rows = ({**_where(frame), **own, "code": frame.code} for frame, own in by_code.items())
    _write(out / SOURCES, code_rows, [*place_columns, *events, "code"])
    data_rows = {
        each: {"name": each.name, "kind": each.kind, **own, "bytes": sizes[each]}
        | _where(each.site)
        | {"caller": each.caller, "code": each.site.code if each.site else ""}
        for each, own in by_data.items()
    }
    columns = ["name", "kind", *events, "bytes", *place_columns, "caller", "code"]
    _write(out / ALLOCATIONS, data_rows.values(), columns)
    cache.write_atomically(out / "callgrind.out", "\n".join(_callgrind(by_code, events)) + "\n")

    regions: list[Region[Allocation]] = []
    for *fields, shares in raw["regions"]:
        walks = Counter[Allocation]()
        for number, count in shares:
            walks[allocation_of[number]] += count
        regions.append(Region(*fields, walks))  # type: ignore[call-arg]
    region_rows = (
        {"workload": each.workload, "address": f"{each.address:#x}", "walks": each.walks.total()}
        | {"name": each.walks.most_common(1)[0][0].name}
        for each in regions
    )
    _write(out / REGIONS, region_rows, ["workload", "address", "walks", "name"])
    entries = max((tlb.entries for tlb in config.machine.tlb.values() if tlb.level == 2), default=0)
    advice.write(regions, data_rows, entries, out)
    (out / _RAW).unlink()


def read(path: Path) -> list[dict[str, str]]:
    """The rows of one of those tables. There are none if the run has no profile."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))
