"""Declares the settings of the simulated machine, and refuses machines that cannot be built."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pccsim.config.values import (
    BOOT,
    NONE,
    REQUIRED,
    RUN,
    WINDOW,
    Count,
    Group,
    Listed,
    Size,
    Unsettable,
    setting,
)
from pccsim.support.units import GIB, KIB, MIB

LINE_BYTES = 64
MOST_CORES = 16
TOP_LEVEL = 3  # of x86-64
MEMORY_STEP = 32 * MIB
# The least that a miss adds on its way to the next cache, in cycles.
LEVEL_CYCLES = 6
# The latency of gem5's idle DRAM and its crossbar. `pccsim validate` checks it.
_DRAM_NS = 42.0
PageSize = Literal["4K", "2M", "1G"]
Kind = Literal["fetch", "load", "store"]


def _power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def count_sets(entries: int, ways: int) -> int:
    if ways and entries % ways:
        raise ValueError(f"{entries} entries cannot be divided into sets of {ways} ways")
    return entries // ways if ways else 1


def least_dram_ns(l3_cycles: int, mhz: int) -> float:
    return l3_cycles * 1000 / mhz + _DRAM_NS


class Part(Group):
    source: str = setting(NONE, "assumed")
    """Where this table's figures come from."""


class Tlb(Part):
    """One array of a TLB level."""

    level: Count = setting(RUN, REQUIRED, within=(1, 2))
    """The level of the TLB that this array belongs to."""
    entries: Count = setting(RUN, REQUIRED, "entries", (1, 1 << 20))
    """The size of the array. 0 removes an array that the machine inherits."""
    ways: Count = setting(RUN, 0, "ways")
    """The associativity of the array. 0 makes it fully associative."""
    sizes: Annotated[tuple[PageSize, ...], Listed, Field(min_length=1)] = setting(RUN)
    """The page sizes that the array holds: any of 4K, 2M and 1G."""
    serves: Annotated[tuple[Kind, ...], Listed, Field(min_length=1)] = setting(RUN)
    """The accesses that look in the array: any of fetch, load and store."""
    xor_index: bool = setting(RUN, False)
    """Choose the set by XORing the page number's low bits with the bits above them."""
    replacement: Literal["lru", "plru"] = setting(RUN, "lru")
    """True LRU, or tree pseudo-LRU, which needs a power of two of ways."""
    coalesce: Count = setting(RUN, 1, "4KB pages", (1, 8))
    """With 2, 4 or 8, one entry holds so many pages if they are aligned and contiguous."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        sets = count_sets(self.entries, self.ways)
        if self.xor_index and not _power_of_two(sets):
            raise ValueError(f"xor_index needs a power of two of sets, not {sets}")
        ways = self.entries // sets
        if self.replacement == "plru" and not _power_of_two(ways):
            raise ValueError(f"replacement=plru needs a power of two of ways, not {ways}")
        if not _power_of_two(self.coalesce) or (self.coalesce > 1 and "4K" not in self.sizes):
            raise ValueError("coalesce must be 1, or else 2, 4 or 8 in an array of 4K pages")
        return self


class Walker(Part):
    l2_latency: Count = setting(WINDOW, REQUIRED, "cycles", (0, 1000))
    """The extra time that a look in the L2 TLB takes."""
    fixed_cycles: Count = setting(WINDOW, 0, "cycles", (0, 1000))
    """The time that each walk takes apart from its loads."""
    count: Count = setting(WINDOW, REQUIRED, "walkers", (1, 64))
    """How many walks a core can have in flight at once."""
    levels: Count = setting(RUN, 4, "levels", (4, 5))
    """The depth of the page table. A fifth level is only modelled: the guest's tables keep four."""
    retry_cycles: Count = setting(WINDOW, 10, "cycles", (0, 1000))
    """The time from the end of a walk until a miss that was waiting for it starts its own."""
    assist_cycles: Count = setting(WINDOW, 17, "cycles", (0, 1000))
    """The extra time of a walk that must set an accessed or a dirty bit."""


class WalkCache(Part):
    entries: Count = setting(RUN, REQUIRED, "entries", (0, 4096))
    """The size of this page-walk cache. 0 leaves it out."""
    ways: Count = setting(RUN, 0, "ways")
    """The associativity of this page-walk cache. 0 makes it fully associative."""

    @model_validator(mode="after")
    def _divides(self) -> Self:
        count_sets(self.entries, self.ways)
        return self


class WalkCaches(Group):
    pde: WalkCache
    pdpte: WalkCache
    pml4e: WalkCache


class Cache(Part):
    # The guest reads the size and the ways through CPUID, from when it boots.
    size: Size = setting(BOOT, REQUIRED, "bytes", (KIB, GIB))
    """The capacity of the cache."""
    ways: Count = setting(BOOT, REQUIRED, "ways", (1, 64))
    """The associativity of the cache."""
    latency: Count = setting(WINDOW, REQUIRED, "cycles", (2, 500))
    """The load-to-use time of a hit."""
    mshrs: Count = setting(WINDOW, REQUIRED, "misses", (4, 256))
    """How many misses can be outstanding at once."""
    prefetch: bool = setting(WINDOW, False)
    """Give the cache a stride prefetcher."""
    prefetch_lines: Count = setting(WINDOW, 4, "lines", (1, 32))
    """How far ahead of a stream the prefetcher runs."""
    victim: bool = setting(WINDOW, False)
    """The cache holds only the lines that the level above has evicted. Only the L3 can."""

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
        steps = self.l2.latency - self.l1d.latency, self.l3.latency - self.l2.latency
        if min(steps) < LEVEL_CYCLES:
            raise ValueError(
                f"each level's latency must be at least {LEVEL_CYCLES} more than the last one's"
            )
        if self.l1i.victim or self.l1d.victim or self.l2.victim:
            raise ValueError("only l3.victim can be set")
        return self


class Dram(Part):
    latency_ns: float = setting(WINDOW, REQUIRED, "ns", (1, 2000))
    """The load-to-use time of local memory, when it is idle."""
    # Linux reads the ratio at boot, as the distance between nodes.
    remote_ratio: float = setting(BOOT, REQUIRED, within=(1, 20))
    """How many times longer an access to another socket's memory takes."""
    channels: Count = setting(WINDOW, REQUIRED, "channels", (1, 16))
    """The 64-bit channels on each node."""
    type: str = setting(WINDOW, "DDR4-2400")
    """DDR4 or DDR5, and the millions of transfers a second, as in DDR5-4800."""

    @field_validator("type")
    @classmethod
    def _is_known(cls, name: str) -> str:
        match = re.fullmatch(r"DDR[45]-([0-9]{4})", name.strip().upper())
        if not match or int(match[1]) < 1600:
            raise ValueError(f"{name!r} is not DDR4 or DDR5 at 1600 to 9999, such as DDR5-4800")
        return match[0]


class Pipeline(Part):
    mhz: Count = setting(BOOT, REQUIRED, "MHz", (500, 10000))
    """The clock rate of the cores and the caches."""
    width: Count = setting(WINDOW, REQUIRED, "slots", (1, 12))
    """How much the O3 CPU takes in each cycle. Micro-ops that are fused share a slot."""
    rob: Count = setting(WINDOW, REQUIRED, "slots", (16, 2048))
    """The size of the O3 CPU's reorder buffer."""
    issue_queue: Count = setting(WINDOW, REQUIRED, "entries", (8, 1024))
    """The size of the O3 CPU's issue queue."""
    load_queue: Count = setting(WINDOW, REQUIRED, "entries", (8, 1024))
    """The size of the O3 CPU's load queue."""
    store_queue: Count = setting(WINDOW, REQUIRED, "entries", (8, 1024))
    """The size of the O3 CPU's store queue."""
    load_counters: Count = setting(WINDOW, 256, "counters", (1, 1 << 16))
    """The size of the table that predicts which loads overlap an earlier store."""
    divide64_slots: Count = setting(WINDOW, 1, "slots", (1, 128))
    """The slots that a 64-bit integer division takes. On older cores it is microcode."""
    stos_bytes: Count = setting(WINDOW, 31, "bytes", (1, 64))
    """How much `rep stos` writes to the L1 cache in a cycle."""
    movs_bytes: Count = setting(WINDOW, 26, "bytes", (1, 64))
    """How much `rep movs` copies within the L1 cache in a cycle."""


class Ports(Part):
    """How many operations of each kind the O3 CPU can start in a cycle."""

    integer: Count = setting(WINDOW, 4, "ports", (1, 12))
    """The ports for simple integer operations."""
    multiply: Count = setting(WINDOW, 1, "ports", (1, 12))
    """The ports for integer multiplications."""
    load: Count = setting(WINDOW, 2, "ports", (1, 12))
    """The loads that can start in a cycle."""
    store: Count = setting(WINDOW, 1, "ports", (1, 12))
    """The stores that can start in a cycle, and that the L1 cache can take."""
    vector: Count = setting(WINDOW, 3, "ports", (1, 12))
    """The ports for simple operations on vectors of integers."""
    shuffle: Count = setting(WINDOW, 1, "ports", (1, 12))
    """The ports that move the elements of a vector."""
    float_add: Count = setting(WINDOW, 1, "ports", (1, 12))
    """The ports for floating-point additions, comparisons and conversions."""
    float_multiply: Count = setting(WINDOW, 2, "ports", (1, 12))
    """The ports for floating-point multiplications."""


class Latencies(Part):
    """The cycles from an operation's start on the O3 CPU until another can use its result."""

    multiply: Count = setting(WINDOW, 3, "cycles", (1, 200))
    """The latency of an integer multiplication."""
    divide32: Count = setting(WINDOW, 26, "cycles", (1, 200))
    """The latency of an integer division of up to 32 bits."""
    divide64: Count = setting(WINDOW, 37, "cycles", (1, 200))
    """The latency of a 64-bit integer division whose dividend fits in 64 bits."""
    float_add: Count = setting(WINDOW, 3, "cycles", (1, 200))
    """The latency of `addsd`, and of other floating-point additions and comparisons."""
    float_multiply: Count = setting(WINDOW, 5, "cycles", (1, 200))
    """The latency of `mulsd`, and of other floating-point and vector multiplications."""
    multiply_add: Count = setting(WINDOW, 5, "cycles", (1, 200))
    """The latency of a fused multiplication and addition."""
    convert: Count = setting(WINDOW, 4, "cycles", (1, 200))
    """The latency of a conversion to or from floating point."""
    divide_single: Count = setting(WINDOW, 13, "cycles", (1, 200))
    """The latency of `divss` and `sqrtss`, and of their packed forms."""
    divide_double: Count = setting(WINDOW, 20, "cycles", (1, 200))
    """The latency of `divsd` and `divpd`."""
    root_double: Count = setting(WINDOW, 20, "cycles", (1, 200))
    """The latency of `sqrtsd` and `sqrtpd`."""
    overlapped_divisions: Count = setting(WINDOW, 2, "operations", (1, 8))
    """How many independent divisions or roots are in progress at once, in each divider."""


class Branches(Part):
    """The O3 CPU's branch predictor, which is TAGE."""

    mispredict_cycles: Count = setting(WINDOW, 16, "cycles", (8, 100))
    """What a misprediction costs, if the branch's condition is known at once."""
    history: Count = setting(WINDOW, 186, "branches", (16, 2000))
    """The longest history that the predictor uses, in branches whether taken or not."""
    entries: Count = setting(WINDOW, 6144, "entries", (512, 1 << 20))
    """The entries of all the tagged tables together."""
    targets: Count = setting(WINDOW, 4096, "entries", (64, 1 << 20))
    """The size of the largest branch target buffer."""
    return_stack: Count = setting(WINDOW, 16, "entries", (2, 1024))
    """The depth of the return-address stack."""


class Identity(Part):
    """The processor that CPUID names to programs, some of which choose their routines by it."""

    vendor: Literal["intel", "amd"] = setting(BOOT, "intel")
    """The maker of the processor."""
    family: Count = setting(BOOT, 6, within=(6, 255))
    """The family of the processor, as /proc/cpuinfo shows it on the real machine."""
    model: Count = setting(BOOT, 63, within=(0, 255))
    """The model of the processor, as /proc/cpuinfo shows it on the real machine."""


class Machine(Group):
    name: str = setting(NONE)
    """What results call the machine."""
    description: str = setting(NONE, "")
    """One line about the machine."""
    cores: Count = setting(BOOT, 1, "cores", (1, MOST_CORES))
    """The cores of all sockets together."""
    sockets: Count = setting(BOOT, 1, "sockets", (1, 4))
    """There can be 1, 2 or 4 sockets. Each has its own L3 cache, and one NUMA node."""
    memory: Annotated[Size | None, Unsettable] = setting(BOOT, None, "bytes")
    """The memory of all nodes together, up to 1024GiB. By default it fits the workload."""
    isa: Literal["v1", "v2", "v3"] = setting(BOOT, "v3")
    """The level of x86-64. v2 goes up to SSE4.2, and v3 up to AVX2."""
    pcid: bool = setting(BOOT, True)
    """Whether the TLBs tag their entries with a PCID, so that a context switch keeps them."""
    cpuid: Identity = Identity()
    tlb: dict[str, Tlb] = setting(RUN)
    walker: Walker
    walk_cache: WalkCaches
    cache: Caches
    dram: Dram
    core: Pipeline
    ports: Ports = Ports()
    latency: Latencies = Latencies()
    branches: Branches = Branches()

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
        if len({array.coalesce for array in arrays.values()} - {1}) > 1:
            raise ValueError("the arrays that coalesce must all take the same number of pages")
        return arrays

    @property
    def level(self) -> int:
        return int(self.isa[1])

    @property
    def cores_by_socket(self) -> list[range]:
        each = self.cores // self.sockets
        return [range(first, first + each) for first in range(0, self.cores, each)]

    def controller_ns(self) -> float:
        """The delay that gem5's memory controller must add to give the stated DRAM latency."""
        return self.dram.latency_ns - least_dram_ns(self.cache.l3.latency, self.core.mhz)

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
