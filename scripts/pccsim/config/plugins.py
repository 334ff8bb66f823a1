"""Declares the settings of hardware that a user can add: a tracker, and an MMU plug-in."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from pccsim.config.machine import count_sets
from pccsim.config.values import FILE, NONE, RUN, Count, Group, Name, OptionalFile, Text, setting
from pccsim.support.paths import SOURCES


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
    storage: Storage = Storage()

    @model_validator(mode="after")
    def _has_a_reader(self) -> Self:
        if self.settings and not self.file:
            raise ValueError("its settings need a tracker.file")
        return self


class Mmu(Group):
    prefetcher: Literal["none", "sequential", "distance"] = setting(RUN, "none")
    """A TLB prefetcher that pccsim ships."""
    buffer: Count = setting(RUN, 16, "entries", (1, 4096))
    """The size of the buffer in which that prefetcher keeps what it has fetched."""
    degree: Count = setting(RUN, 2, "pages", (1, 32))
    """The most pages that it asks for on each miss."""
    rows: Count = setting(RUN, 64, "rows", (1, 1 << 20))
    """The size of the distance prefetcher's table."""
    file: OptionalFile = setting(RUN, None, FILE)
    """Your own MMU plug-in. Give a C++ file, or a library built from one."""
    settings: dict[Name, Text] = setting(RUN, {})
    """Your plug-in's own settings, each given as mmu.settings.NAME."""
    storage: Storage = Storage()

    @model_validator(mode="after")
    def _has_one_plugin(self) -> Self:
        if self.settings and not self.file:
            raise ValueError("its settings need an mmu.file")
        if self.file and self.prefetcher != "none":
            raise ValueError("a core has one plug-in, so give mmu.file or mmu.prefetcher")
        return self

    @property
    def source(self) -> Path | None:
        if self.prefetcher != "none":
            return SOURCES / f"examples/mmu/{self.prefetcher}.cc"
        return Path(self.file) if self.file else None

    @property
    def plugin_settings(self) -> dict[str, str]:
        shipped = {"sequential": ("buffer", "degree"), "distance": ("buffer", "degree", "rows")}
        names = shipped.get(self.prefetcher, ())
        return {name: str(getattr(self, name)) for name in names} | self.settings
