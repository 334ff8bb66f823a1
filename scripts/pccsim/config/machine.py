"""A simulated machine, and what makes one impossible."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pccsim.config.values import Count, Group, Listed, Size, Unsettable, between
from pccsim.support.units import GIB, KIB, MIB

LINE_BYTES = 64
MEMORY_STEP = 32 * MIB
# An idle access in gem5's DDR4-2400 model, with its crossbar. `pccsim validate` checks it.
_DRAM_NS = 42.0
PageSize = Literal["4K", "2M", "1G"]
Kind = Literal["fetch", "load", "store"]


def _power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def count_sets(entries: int, ways: int) -> int:
    if ways and entries % ways:
        raise ValueError(f"{entries} entries cannot be divided into sets of {ways} ways")
    return entries // ways if ways else 1


class Part(Group):
    source: str = "assumed"
    """Where this table's figures come from."""


class Tlb(Part):
    level: Count = between(1, 2)
    """1 or 2."""
    entries: Count = between(1, 1 << 20)
    """Entries. 0 removes an array that the machine inherits."""
    ways: Count = 0
    """Ways; 0 is fully associative."""
    sizes: Annotated[tuple[PageSize, ...], Listed, Field(min_length=1)]
    """The page sizes that it holds: 4K, 2M, 1G."""
    serves: Annotated[tuple[Kind, ...], Listed, Field(min_length=1)]
    """What looks in it: fetch, load, store."""
    xor_index: bool = False
    """Fold the next bits of the page number into the set index."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        sets = count_sets(self.entries, self.ways)
        if self.xor_index and not _power_of_two(sets):
            raise ValueError(f"xor_index needs a power of two of sets, not {sets}")
        return self


class Walker(Part):
    l2_latency: Count = between(0, 1000)
    """Extra cycles to look in the L2 TLB."""
    count: Count = between(1, 64)
    """Walks that can be in flight at once."""


class WalkCache(Part):
    entries: Count = between(0, 4096)
    """Entries; 0 for no such cache."""
    ways: Count = 0
    """Ways; 0 is fully associative."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        count_sets(self.entries, self.ways)
        return self


class WalkCaches(Group):
    pde: WalkCache
    pdpte: WalkCache
    pml4e: WalkCache


class Cache(Part):
    size: Size = between(KIB, GIB)
    """Capacity."""
    ways: Count = between(1, 64)
    """Ways."""
    latency: Count = between(2, 500)
    """Load-to-use cycles on a hit."""
    mshrs: Count = between(4, 256)
    """Misses that can be outstanding."""
    prefetch: bool = False
    """Whether it has a stride prefetcher."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        sets, rest = divmod(self.size, self.ways * LINE_BYTES)
        if rest or not _power_of_two(sets):
            raise ValueError(
                f"gem5 needs a power of two of sets, which {self.size} bytes in "
                f"{self.ways} ways of {LINE_BYTES}-byte lines do not give"
            )
        return self


class Caches(Group):
    l1i: Cache
    l1d: Cache
    l2: Cache
    l3: Cache

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.l2.latency < self.l1d.latency + 6 or self.l3.latency < self.l2.latency + 6:
            raise ValueError("each level's latency must be at least 6 more than the last one's")
        return self


class Dram(Part):
    latency_ns: float = Field(gt=0, le=2000)
    """Load-to-use time of local memory, when idle."""
    remote_ratio: float = Field(ge=1, le=20)
    """The same for another socket's memory, as a multiple."""
    channels: Count = between(1, 16)
    """DDR4-2400 channels on each node; a power of two."""

    @field_validator("channels")
    @classmethod
    def _interleaves(cls, channels: int) -> int:
        if not _power_of_two(channels):
            raise ValueError(f"{channels} is not a power of two")
        return channels


class Pipeline(Part):
    mhz: Count = between(500, 10000)
    """The clock of cores and caches."""
    width: Count = between(1, 12)
    """Micro-ops a cycle, on the O3 CPU."""
    rob: Count = between(16, 2048)
    """Reorder buffer entries."""
    issue_queue: Count = between(8, 1024)
    """Issue queue entries."""
    load_queue: Count = between(8, 1024)
    """Load queue entries."""
    store_queue: Count = between(8, 1024)
    """Store queue entries."""


class Machine(Group):
    name: str
    """What results call the machine."""
    description: str = ""
    """One line about it."""
    cores: Count = between(1, 16, 1)
    """Cores in all."""
    sockets: Count = between(1, 4, 1)
    """1, 2 or 4. Each is a NUMA node."""
    memory: Annotated[Size | None, Unsettable] = None
    """Guest memory in all, up to 1024GiB. By default it is sized from the workload."""
    tlb: dict[str, Tlb]
    walker: Walker
    walk_cache: WalkCaches
    cache: Caches
    dram: Dram
    core: Pipeline

    @field_validator("tlb", mode="before")
    @classmethod
    def _without_removed(cls, arrays: object) -> object:
        if not isinstance(arrays, dict):
            return arrays
        for name in arrays:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,30}", name):
                raise ValueError(f"name the array {name!r} with a-z, 0-9 and _ only")
        return {
            name: array
            for name, array in arrays.items()
            if not (isinstance(array, dict) and array.get("entries") in (0, "0"))
        }

    @field_validator("tlb")
    @classmethod
    def _covers_every_access(cls, arrays: dict[str, Tlb]) -> dict[str, Tlb]:
        first = [array for array in arrays.values() if array.level == 1]
        held = {(kind, size) for a in first for kind in a.serves for size in a.sizes}
        for kind in ("fetch", "load", "store"):
            for size in ("4K", "2M") if kind == "fetch" else ("4K", "2M", "1G"):
                if (kind, size) not in held:
                    raise ValueError(f"no level 1 array holds {size} pages for a {kind}")
        return arrays

    def controller_ns(self) -> float:
        """What the memory controller must add to give the stated latency."""
        return self.dram.latency_ns - self.cache.l3.latency * 1000 / self.core.mhz - _DRAM_NS

    @model_validator(mode="after")
    def _dram_is_slow_enough(self) -> Self:
        if self.controller_ns() < 0:
            least = self.dram.latency_ns - self.controller_ns()
            raise ValueError(f"dram.latency_ns must be at least {least:.1f}, behind this L3")
        return self

    @model_validator(mode="after")
    def _topology(self) -> Self:
        each, rest = divmod(self.cores, self.sockets)
        if self.sockets == 3:
            raise ValueError("sockets must be 1, 2 or 4")
        if self.sockets > 1 and (rest or not _power_of_two(each)):
            raise ValueError(
                f"{self.cores} cores cannot be spread over {self.sockets} sockets: APIC IDs "
                "need the same power of two on each; change machine.cores"
            )
        if self.memory is not None:
            least, step = 128 * MIB * self.sockets, MEMORY_STEP * self.sockets
            if not least <= self.memory <= 1024 * GIB or self.memory % step:
                raise ValueError(
                    f"memory must be a multiple of {step // MIB}MiB, "
                    f"from {least // MIB}MiB to 1024GiB"
                )
        return self
