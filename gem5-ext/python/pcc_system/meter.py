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
_PARTS = ("cores", "workloads")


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
        self._parts: dict[str, defaultdict[int, Counts]] = {p: defaultdict(Counter) for p in _PARTS}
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
        """The counts of each core and process are slow to read, so only the ends are."""
        if on != self._counting:
            for part, table in self._parts.items():
                for key, now in getattr(self._simulation.platform, part)().items():
                    (table[key].subtract if on else table[key].update)(now)
        self._counting = on

    def resume(self) -> None:
        """Call it after any switch of CPUs, since a switch runs on to an instruction's end."""
        self._set_counting(on=self.warm and not self.paused)

    def note(self, passed: Counts, *, polled: bool) -> None:
        """Takes what has passed since resume(). `polled` says that POLL_CYCLES have."""
        if self._counting:
            self.counts.update(passed)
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
        ran = {
            part: {key: counts for key, counts in table.items() if all_work(counts)}
            for part, table in self._parts.items()
        }
        return {"work": self.work, "counts": self.counts, **ran}
