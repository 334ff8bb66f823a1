"""Measures one sampling window. Both sampling methods use it.

A window is for one kind of work, which is named by its counter: an account's instructions, or the
accesses of its repeated string instructions. scripts/pccsim/sampling/estimate.py uses the counts.
"""

from collections import Counter, defaultdict
from typing import Any

from pcc_system.simulation import Simulation

Counts = Counter[str]
WORK = [
    prefix + unit
    for unit in ("instructions", "string_accesses")
    for prefix in ("", "kernel_", "policy_", "scan_")
]
POLL_CYCLES = 20_000
# A window ends early once it has timed so many times its length in work of all kinds.
_MOST_WORK = 4


class Code:
    """Adds up the rows that PccPlatform.takeCode() gives."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, ...], list[int]] = {}

    def add(self, rows: list[list[int]]) -> None:
        for *owner, pc, units, cycles in rows:
            sums = self._rows.setdefault(tuple(owner), [pc, 0, 0])
            sums[1] += units
            sums[2] += cycles

    def rows(self) -> list[list[int]]:
        return [[*owner, *sums] for owner, sums in self._rows.items()]


def all_work(counts: Counts) -> int:
    return sum(counts[name] for name in WORK)


class Meter:
    """Warms the detailed CPU up, and then counts until it has seen `length` of its work.

    Work may come in bursts. Between them the meter pauses, so that the atomic CPU can run.
    """

    def __init__(self, simulation: Simulation, work: str, warmup: int, length: int) -> None:
        self._simulation, self.work, self._length = simulation, work, length
        self._warmup_left = warmup
        self.paused = False
        self.counts: Counts = Counter()
        self._cores: defaultdict[int, Counts] = defaultdict(Counter)
        self._code = Code()
        self._counting = False

    @property
    def warm(self) -> bool:
        return self._warmup_left <= 0

    @property
    def full(self) -> bool:
        counts, length = self.counts, self._length
        return counts[self.work] >= length or all_work(counts) >= _MOST_WORK * length

    def until_next(self) -> int:
        """How much more of its work may pass before note() must be called."""
        if self.paused:
            return 1
        return self._length - self.counts[self.work] if self.warm else self._warmup_left

    def _set_counting(self, *, on: bool) -> None:
        """The counts of each core are slow to read, so only the ends are."""
        if on != self._counting:
            for core, now in self._simulation.platform.cores().items():
                (self._cores[core].subtract if on else self._cores[core].update)(now)
        self._counting = on

    def resume(self) -> None:
        """Call it after any switch of CPUs, since a switch runs on to an instruction's end."""
        self._set_counting(on=self.warm and not self.paused)

    def note(self, passed: Counts, code: list[list[int]], *, polled: bool) -> None:
        """Takes what has passed since resume(). `polled` says that POLL_CYCLES have."""
        if self._counting:
            self.counts.update(passed)
            self._code.add(code)
        elif not self.paused:
            self._warmup_left -= all_work(passed)
        if passed[self.work]:
            self.paused = False
        # After a pause, the atomic CPU would run the whole of the next string instruction.
        elif polled and self.work.endswith("instructions"):
            self.pause()

    def pause(self) -> None:
        self.paused = True
        self._set_counting(on=False)

    def result(self) -> dict[str, Any]:
        self.pause()
        cores = {core: counts for core, counts in self._cores.items() if all_work(counts)}
        return {"work": self.work, "counts": self.counts, "cores": cores, "code": self._code.rows()}
