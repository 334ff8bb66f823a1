"""Declares the settings of a user's own tracker, and the size of any table of theirs."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from pccsim.config.machine import count_sets
from pccsim.config.values import (
    FILE,
    NONE,
    RUN,
    Count,
    Group,
    Name,
    OptionalFile,
    Text,
    Unsettable,
    setting,
)


class Storage(Group):
    entries: Count = setting(NONE, 0, "entries", (0, 1 << 30))
    """The size of your hardware's table, from which its area and energy are estimated."""
    ways: Count = setting(NONE, 0, "ways")
    """The table's associativity. 0 makes it fully associative."""
    tag_bits: Count = setting(NONE, 40, "bits", (0, 4096))
    """The bits of an entry that a lookup compares."""
    data_bits: Count = setting(NONE, 8, "bits", (0, 4096))
    """The other bits of an entry."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        count_sets(self.entries, self.ways)
        return self


class Tracker(Group):
    file: OptionalFile = setting(RUN, None, FILE)
    """Your own tracker, in the PCC's place. Give a C++ file, or a library built from one."""
    settings: dict[Name, Text] = setting(RUN, {})
    """Your tracker's own settings, each given as tracker.settings.NAME."""
    sampler: Annotated[Literal["pebs", "ibs"] | None, Unsettable] = setting(RUN, None)
    """Give any policy that reads the PCC its counts of walks from samples, in the PCC's place."""
    storage: Storage = Storage()

    @model_validator(mode="after")
    def _has_a_reader(self) -> Self:
        if self.settings and not self.file:
            raise ValueError("its settings need a tracker.file")
        return self
