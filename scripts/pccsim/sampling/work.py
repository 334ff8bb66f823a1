"""The kinds of work that are sampled apart, and what gem5 counted in a window of one.

Each account (user code, the kernel, the policy and its scans) does two kinds of work: ordinary
instructions, and the accesses of string instructions with a REP prefix. One such instruction can
clear or copy a whole page, so it says little to count the instructions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Counts = Mapping[str, int]
ACCOUNTS = ("user", "kernel", "policy", "scan")


class Work(NamedTuple):
    account: str
    string: bool

    def _counter(self, name: str) -> str:
        return name if self.account == "user" else f"{self.account}_{name}"

    @property
    def units(self) -> str:
        """The counter of how much of it was done, which also serves as its name."""
        return self._counter("string_accesses" if self.string else "instructions")

    @property
    def string_cycles(self) -> str:
        return self._counter("string_cycles")

    def cycles(self, counts: Counts) -> int:
        in_strings = counts.get(self.string_cycles, 0)
        return in_strings if self.string else counts.get(f"{self.account}_cycles", 0) - in_strings


# In the order of Counters::work in model/counters.hh.
KINDS = tuple(Work(account, string) for string in (False, True) for account in ACCOUNTS)
USER = KINDS[0]


def all_work(counts: Counts) -> int:
    return sum(counts[kind.units] for kind in KINDS)


@dataclass(frozen=True)
class Timed:
    """One window, as pcc_system/meter.py reports it, and its place in the sample."""

    work: str
    counts: Counts
    weight: float
    """How much of its kind of work it stands for, beside the other windows of that kind."""
    start: int = 0
    stratum: int = 0
    cores: Mapping[str, Counts] = field(default_factory=dict)
    """The counts of each core that ran."""
    code: Sequence[Sequence[int]] = ()
    """Its work and cycles by the code that ran, as rows of model/sim/code_profile.hh."""
    atomic: Mapping[str, Counts] = field(default_factory=dict)
    """After a hand-off, each core's counts when the atomic CPU ran the same user window."""
    free: "Timed | None" = None
    """The same window with free translation, if it was timed twice."""
