"""MMU plug-ins: the TLB prefetchers that we ship, and a user's own hardware behind the L2 TLB."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from pccsim.build import extensions
from pccsim.config import settings
from pccsim.config.tracker import Storage
from pccsim.config.values import FILE, RUN, Count, Group, Name, OptionalFile, Text, setting
from pccsim.features.base import Feature, Unread
from pccsim.support.paths import SOURCES

_READ_BY = {"sequential": ("buffer", "degree"), "distance": ("buffer", "degree", "rows")}
# For the estimate of area. The buffer's entries are those of a TLB for 4KB pages.
_PAGE_NUMBER_BITS, _FLAG_BITS, _DISTANCE_BITS = 36, 8, 24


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
            return SOURCES / f"model/prefetchers/{self.prefetcher}.cc"
        return Path(self.file) if self.file else None


class Settings(settings.Config):
    mmu: Mmu = Mmu()


class MmuPlugin(Feature):
    SETTINGS = Settings
    OPTIONAL = RESET = ("mmu.",)
    FILES: ClassVar = {"mmu": "MMU plug-in"}
    config: Settings

    def unread(self) -> Unread:
        mmu = self.config.mmu
        if mmu.prefetcher != "distance":
            yield ("mmu.rows",), "only the distance prefetcher has rows"
        if mmu.prefetcher == "none":
            yield ("mmu.buffer", "mmu.degree"), "mmu.prefetcher is not set"
        if not mmu.file:
            yield ("mmu.storage.",), "mmu.file is not set"

    def files(self) -> dict[str, Path]:
        return {"mmu": self.config.mmu.source} if self.config.mmu.source else {}

    def hardware(self) -> dict[str, Any]:
        mmu, source = self.config.mmu, self.config.mmu.source
        own = {name: getattr(mmu, name) for name in _READ_BY.get(mmu.prefetcher, ())} | mmu.settings
        table = {
            "plugin": str(extensions.mmu_plugin(source)) if source else "",
            "plugin_name": source.name if source else "",
            "plugin_settings": [f"{name}={value}" for name, value in own.items()],
        }
        return {"mmu": table}

    def arrays(self) -> list[Storage]:
        mmu = self.config.mmu
        if mmu.prefetcher == "none":
            return [mmu.storage] if mmu.file else []
        page, distance = _PAGE_NUMBER_BITS, _DISTANCE_BITS
        buffer = Storage(entries=mmu.buffer, tag_bits=page, data_bits=page + _FLAG_BITS)
        rows = Storage(entries=mmu.rows, ways=1, tag_bits=distance, data_bits=mmu.degree * distance)
        return [buffer, rows] if mmu.prefetcher == "distance" else [buffer]

    def abilities(self) -> list[str]:
        return ["plugin"] if self.config.mmu.source else []
