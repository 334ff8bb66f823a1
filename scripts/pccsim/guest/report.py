"""Reads what the guest's init wrote to the host: its status, and copies of /proc and /sys files."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pccsim.guest.blocks import MemoryMap
from pccsim.guest.script import BLOCKS, DRIVER, VMSTAT
from pccsim.support.units import KIB, MIB


def read_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def pieces(path: Path) -> Iterator[str]:
    """Reads a file of any size, a few MiB at a time. Only a line of over 1MiB is ever cut."""
    if path.exists():
        with path.open(errors="replace") as stream:
            while piece := stream.read(4 * MIB):
                yield piece + stream.readline(MIB)


def last_line(path: Path) -> str:
    last = ""
    for piece in pieces(path):
        last = piece.strip().rpartition("\n")[2] or last
    return last


@dataclass
class Status:
    """How the workloads started and ended."""

    pids: dict[int, int] = field(default_factory=dict)
    exits: dict[int, int] = field(default_factory=dict)
    """Each workload's exit status, or minus the signal that killed it."""
    client: int | None = None
    """The same for the client, once it has ended."""
    orphans: list[int] = field(default_factory=list)
    """The status of each process that failed after its parent had gone."""
    changed: dict[str, str] = field(default_factory=dict)
    """For each file in guest/out that holds one that was written in a tree: WORKLOAD/PATH."""
    missing_calls: list[str] = field(default_factory=list)
    """The system calls that a workload made, and that the guest's kernel lacks."""
    errors: list[str] = field(default_factory=list)
    unmarked: bool = False
    """Whether a workload exited while it had yet to reach a work marker."""
    stopped: bool = False
    """Whether the job ended with the region of interest, before the workload exited."""

    @classmethod
    def read(cls, out: Path) -> "Status":
        status = cls()
        for line in read_text(out / "guest/out/status").splitlines():
            if match := re.fullmatch(r"(process|exit) (\d+) (-?\d+)", line):
                table = status.pids if match[1] == "process" else status.exits
                table[int(match[2])] = int(match[3])
            elif match := re.fullmatch(r"client (-?\d+)", line):
                status.client = int(match[1])
            elif match := re.fullmatch(r"orphan \d+ (\d+)", line):
                status.orphans.append(int(match[1]))
            elif match := re.fullmatch(r"changed (changed\.\d+) (.*)", line):
                status.changed[match[1]] = match[2]
            elif line.startswith("missing "):
                status.missing_calls = re.findall(r"sys_(\w+)", line)
            elif line == "unmarked":
                status.unmarked = True
            elif line == "stopped":
                status.stopped = True
            else:
                status.errors.append(line.removeprefix("error "))
        return status


def _moments(out: Path, name: str) -> list[dict[str, str]]:
    _, *parts = re.split(r"\n@@ (.*)\n", read_text(out / "guest/out" / name))
    moments: list[dict[str, str]] = [{}]
    for path, text in zip(parts[::2], parts[1::2], strict=True):
        if path == parts[0] and moments[-1]:
            moments.append({})
        moments[-1][path] = text
    return moments


class Reading:
    """Guest files as they were at one moment. By default it is the last reading of that name."""

    def __init__(self, out: Path, name: str, files: dict[str, str] | None = None) -> None:
        self.files = _moments(out, name)[-1] if files is None else files

    @classmethod
    def series(cls, out: Path, name: str) -> list["Reading"]:
        """Every reading of that name. There is one for each pair of work markers."""
        return [cls(out, name, files) for files in _moments(out, name)]

    def workloads(self) -> list[dict[str, int]]:
        """What the kernel counts for each workload's whole tree of processes."""
        rows = csv.DictReader(self.files[DRIVER + "workloads"].splitlines())
        return [{name: int(value) for name, value in row.items()} for row in rows]

    def driver(self, name: str) -> int:
        return int(self.files[DRIVER + name])

    def driver_counters(self) -> dict[str, int]:
        stats = DRIVER + "stats/"
        names = sorted(path for path in self.files if path.startswith(stats))
        return {path.removeprefix(stats): int(self.files[path]) for path in names}

    def pairs(self, path: str) -> dict[str, int]:
        """A file of lines NAME NUMBER."""
        return {name: int(n) for name, n in map(str.split, self.files[path].splitlines())}

    def interrupts(self) -> list[int]:
        """The PCC's row of /proc/interrupts, by core."""
        row = re.findall(r"^ *PCC:([ \d]+)", self.files["/proc/interrupts"], re.MULTILINE)
        return [int(count) for count in row[0].split()]

    def huge_mappings(self, pid: int) -> list[tuple[int, int, int]]:
        """The start, end and huge bytes of each mapping in smaps."""
        text = self.files.get(f"/proc/{pid}/smaps", "")
        _, *parts = re.split(r"^([0-9a-f]+)-([0-9a-f]+) ", text, flags=re.MULTILINE)
        huge = re.compile(
            r"^(?:AnonHugePages|ShmemPmdMapped|Private_Hugetlb|Shared_Hugetlb): +(\d+)",
            re.MULTILINE,
        )
        return [
            (int(start, 16), int(end, 16), KIB * sum(map(int, huge.findall(body))))
            for start, end, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        ]

    def memory_map(self) -> MemoryMap:
        return MemoryMap.parse(self.files[BLOCKS])

    def events(self) -> list[dict[str, str]]:
        return list(csv.DictReader(self.files["/proc/pcc_events"].splitlines()))


class Readings:
    """All the readings of one run."""

    def __init__(self, out: Path) -> None:
        begins, ends = Reading.series(out, "begin"), Reading.series(out, "end")
        self._parts = list(zip(begins, ends, strict=True))
        self.fragmented, self.start = Reading(out, "fragmented"), Reading(out, "start")
        self.begin, self.end = begins[0], ends[-1]
        moments = {"fragmented": self.fragmented, "begin": self.begin, "end": self.end}
        self.maps = {name: each.memory_map() for name, each in moments.items() if each.files}
        self.driver = self.growth(Reading.driver_counters)
        self.vmstat = self.growth(lambda reading: reading.pairs(VMSTAT))

    def growth(self, read: Callable[[Reading], Mapping[str, int]]) -> dict[str, int]:
        """How much some of the guest's counts grew, over all pairs of work markers."""
        grown: Counter[str] = Counter()
        for begin, end in self._parts:
            grown.update(read(end))
            grown.subtract(read(begin))
        return dict(grown)

    def since_start(self, read: Callable[[Reading], Mapping[str, int]]) -> Counter[str]:
        """How much they grew from the workloads' start to the end of the region of interest."""
        grown = Counter(read(self.end))
        grown.subtract(read(self.start))
        return grown
