"""Reads what the guest's init wrote to the host."""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

from pccsim.config.values import HUGE_PAGE, KIB
from pccsim.guest.job import DRIVER


def read_text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


@dataclass
class Status:
    pids: dict[int, int] = field(default_factory=dict)
    exits: dict[int, int] = field(default_factory=dict)
    """By workload; a signal is negative."""
    errors: list[str] = field(default_factory=list)
    stopped: bool = False
    """Whether the job ended with its region, and the workload never exited."""

    @classmethod
    def read(cls, out: Path) -> "Status":
        status = cls()
        for line in read_text(out / "guest/out/status").splitlines():
            if match := re.fullmatch(r"(process|exit) (\d+) (-?\d+)", line):
                table = status.pids if match[1] == "process" else status.exits
                table[int(match[2])] = int(match[3])
            elif line == "stopped":
                status.stopped = True
            else:
                status.errors.append(line.removeprefix("error "))
        return status


class Snapshot:
    """Guest files as they were at one moment."""

    def __init__(self, out: Path, name: str) -> None:
        _, *parts = re.split(r"\n@@ (.*)\n", read_text(out / "guest/out" / name))
        self.files = dict(zip(parts[::2], parts[1::2], strict=True))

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

    def bytes_of(self, pid: int, file: str, name: str) -> int:
        """The sum of a field, in kB, of a process's status or smaps."""
        text = self.files.get(f"/proc/{pid}/{file}", "")
        return KIB * sum(map(int, re.findall(rf"^{name}:\s+(\d+) kB", text, re.MULTILINE)))

    def resident_bytes(self, pid: int, name: str = "VmRSS") -> int:
        return self.bytes_of(pid, "status", name) + self.bytes_of(pid, "status", "HugetlbPages")

    def huge_mappings(self, pid: int) -> list[tuple[int, int, int]]:
        """The start, end and huge bytes of each mapping in smaps."""
        text = self.files.get(f"/proc/{pid}/smaps", "")
        _, *parts = re.split(r"^([0-9a-f]+)-([0-9a-f]+) ", text, flags=re.MULTILINE)
        huge = re.compile(
            r"^(?:AnonHugePages|Private_Hugetlb|Shared_Hugetlb): +(\d+)", re.MULTILINE
        )
        return [
            (int(start, 16), int(end, 16), KIB * sum(map(int, huge.findall(body))))
            for start, end, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        ]

    def promotable(self, pid: int) -> list[int]:
        """The 2MB regions that lie wholly in private anonymous mappings."""
        pattern = r"^([0-9a-f]+)-([0-9a-f]+) rw.p \S+ \S+ 0 "
        mappings = re.findall(pattern, self.files.get(f"/proc/{pid}/smaps", ""), re.MULTILINE)
        return [
            region * HUGE_PAGE
            for start, end in mappings
            for region in range(-(-int(start, 16) // HUGE_PAGE), int(end, 16) // HUGE_PAGE)
        ]

    def events(self) -> list[dict[str, str]]:
        return list(csv.DictReader(self.files["/proc/pcc_events"].splitlines()))
