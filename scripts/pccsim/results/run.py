"""The contents of result.json. docs/result.schema.json is generated from this."""

from typing import Any, Literal

from pydantic import Field

from pccsim.features import Config, Metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import Counters, Record
from pccsim.schema.outcome import HostCost, Sampling

SCHEMA = 1
Provenance = dict[str, str | int | dict[str, str]]


class Core(Counters):
    interrupts: int


class Node(Record):
    table_bytes: int
    """Users' page tables and their copies on this node, at the end of the region of interest."""


class Mark(Counters):
    """The counts from the start of the region of interest up to one work marker."""

    marker: Literal["begin", "end"]


class Array(Record):
    """An array that a workload named in its output."""

    address: int
    bytes: int
    huge_bytes: int


class UserCounts(Record):
    """Each is the metric of that name."""

    instructions: int | None = None
    accesses: int | None = None
    l1_misses: int | None = None
    l2_hits: int | None = None
    walks: int | None = None
    walks_2m: int | None = None
    walks_1g: int | None = None
    walk_loads: int | None = None
    walk_cycles: int | None = None
    user_ops: int | None = None
    user_cycles: int | None = None


class Process(UserCounts):
    """One workload, with all of its processes. Each count is the metric of that name."""

    workload: str
    pid: int
    """Of the process that was held at the start of the region of interest."""
    root: int | None = None
    """The physical address of that process's page table."""
    roots: list[int] | None = None
    """The same, for each process that had memory that could be promoted."""
    promotions: int | None = None
    demotions: int | None = None
    footprint_bytes: int
    resident_bytes: int
    huge_bytes: int
    peak_resident_bytes: int | None = None
    peak_huge_bytes: int | None = None
    mean_huge_bytes: int | None = None
    arrays: dict[str, Array]


class Program(UserCounts):
    """All of a workload's processes that ran an executable of one name."""

    id: int
    workload: int
    """Its place in `processes`."""
    name: str
    """Linux's name for it, which is the first 15 bytes of the file's."""


class Run(Record):
    """One run of pccsim. A run that failed has an `error`, and no `metrics`."""

    version: int = Field(SCHEMA, alias="schema")
    status: str
    """Either "ok", or a word for what went wrong."""
    error: str | None = None
    engine: Literal["gem5", "qemu"]
    config: Config
    provenance: Provenance = Field(default_factory=dict)
    """The commit, the model's version, and hashes of the simulator, the kernel and the inputs."""
    warnings: list[Caveat] = Field(default_factory=list)
    host: HostCost | None = None
    finished: bool | None = None
    """False if the program was stopped at the end of the region of interest, and not checked."""
    metrics: Metrics | None = None
    cores: list[Core] = Field(default_factory=list)
    nodes: list[Node] = Field(default_factory=list)
    processes: list[Process] = Field(default_factory=list)
    programs: list[Program] | None = None
    """Each program that ran user code in the region of interest, in the order of their starts."""
    driver: dict[str, int] = Field(default_factory=dict)
    """How much each file in /sys/kernel/mm/pcc/stats grew. A policy can add its own."""
    tracker: dict[str, int] = Field(default_factory=dict)
    """How much each statistic of the PCC, or of your own tracker or MMU plug-in, grew."""
    marks: list[Mark] = Field(default_factory=list)
    rounds: dict[str, int] | None = None
    """With profile.walks: the user accesses so far at the start of each round, by its number."""
    sampling: Sampling | None = None

    @property
    def totals(self) -> Metrics:
        """The metrics of a run that is known to have succeeded."""
        assert self.metrics is not None
        return self.metrics

    def as_json(self) -> dict[str, Any]:
        """The form in which it is stored. A run that failed leaves its empty parts out."""
        empty = {name for name, value in self if not value and name not in self.model_fields_set}
        return self.model_dump(mode="json", by_alias=True, exclude=empty - {"warnings"})
