"""Checks that windows start as QEMU left them, by setting their walks against QEMU's.

A detailed CPU also walks on wrong paths, and may miss before a prefetch has arrived. So each user
window is run on the atomic CPU too, from the same state, and those are the walks that must agree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pccsim.sampling.intervals import margin
from pccsim.sampling.work import Counts, Timed

Counted = Mapping[int, Sequence[Counts]]
"""What QEMU counted on each core in each user window, by the window's start."""

# A difference does not matter if it is under this share of the walks, or of the instructions.
_OF_WALKS, _OF_INSTRUCTIONS = 0.05, 0.0002
# A core that ran so many times more on one simulator than on the other was doing something else.
_UNLIKE = 2


def span(start: int, length: int) -> tuple[int, int]:
    """The user instructions at which QEMU is to read its counters for a window."""
    return max(start, 1), start + length


def between(
    readings: Mapping[int, Sequence[Counts]], starts: Sequence[int], length: int
) -> Counted:
    """A window that the region of interest did not reach the end of is left out."""
    spans = {start: span(start, length) for start in starts}
    return {
        start: [
            {name: after[name] - before[name] for name in after}
            for before, after in zip(readings[first], readings[end], strict=True)
        ]
        for start, (first, end) in spans.items()
        if end in readings
    }


def _compare(window: Timed, counted: Counted) -> tuple[int, int, float]:
    """Its instructions and its walks, with the walks that QEMU made in as many."""
    instructions, walks, expected = 0, 0, 0.0
    for core, theirs in enumerate(counted.get(window.start, ())):
        ours = window.atomic.get(str(core), {})
        ran = ours.get("instructions", 0)
        if ran / _UNLIKE < theirs["instructions"] < ran * _UNLIKE:
            instructions, walks = instructions + ran, walks + ours["walks"]
            expected += theirs["walks"] * ran / theirs["instructions"]
    return instructions, walks, expected


@dataclass(frozen=True)
class WalkCheck:
    windows: int
    walks: int
    qemu_walks: int
    agrees: bool

    @classmethod
    def of(cls, windows: Sequence[Timed], counted: Counted) -> "WalkCheck":
        rows = [row for window in windows if (row := _compare(window, counted))[0]]
        instructions, walks, expected = (sum(row[column] for row in rows) for column in range(3))
        # Several cores share the work out differently on each simulator, which adds noise.
        noise = margin([[ours - theirs for _, ours, theirs in rows]])
        allowed = noise + max(_OF_WALKS * expected, _OF_INSTRUCTIONS * instructions)
        return cls(len(rows), round(walks), round(expected), abs(walks - expected) <= allowed)
