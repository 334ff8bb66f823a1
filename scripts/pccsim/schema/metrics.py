"""The metrics that all runs share, each with its unit and its meaning.

model/counters.def declares the hardware's counters, and each feature declares its own metrics. A
new metric here gets its value in runs/metrics.py or runs/derived.py.
"""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from pccsim.support.models import DESCRIBED, extended
from pccsim.support.paths import SOURCES

Row = dict[str, Any]
"""A line of a table. The user chooses a study's columns, so they are looked up by name."""


class Record(BaseModel):
    """A part of a result. None stands for a figure that was not measured, and is left out."""

    # Keys that this release does not know are kept, so that opening a result loses nothing.
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=DESCRIBED, defer_build=True)

    @model_serializer(mode="wrap")
    def _without_absent(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialise(self).items() if value is not None}


def always(unit: str) -> Any:
    """Declares a metric that every engine measures."""
    return Field(json_schema_extra={"unit": unit})


def optional(unit: str, needs: str = "", meaning: str | None = None) -> Any:
    """Declares a metric that only some runs have.

    model/counters.def lists what a counter can need. One that needs `caches` is counted by gem5's
    caches, and so in a sampled run comes from the windows.
    """
    notes: dict[str, Any] = {"unit": unit} | ({"needs": needs} if needs else {})
    return Field(None, description=meaning, json_schema_extra=notes)


def needs_of(record: type[Record], name: str) -> list[str]:
    notes: Any = record.model_fields[name].json_schema_extra
    return str(notes.get("needs", "")).split()


def needing(need: str) -> list[str]:
    """The shared metrics that need that, and nothing else."""
    return [name for name in Metrics.model_fields if needs_of(Metrics, name) == [need]]


def _counters() -> Iterator[tuple[str, Any]]:
    text = (SOURCES / "model/counters.def").read_text()
    for arguments in re.findall(r'^COUNTER\(\w+,((?:"[^"]*"|[^")])*)\)', text, re.MULTILINE):
        name, unit, needs, meaning = ast.literal_eval(f"({arguments})")
        yield name, (int | None, optional(unit, needs, meaning))


if TYPE_CHECKING:

    class Counters(Record):
        def __getattr__(self, name: str) -> Any: ...

else:
    Counters = extended(
        "Counters",
        (Record,),
        __name__,
        __doc__="What the hardware counts, as model/counters.def declares it.",
        **dict(_counters()),
    )


class Metrics(Counters):
    """The figures of the whole region of interest (ROI), over all cores."""

    promotions: int = always("regions")
    """Regions that were promoted to huge pages, by the driver, by khugepaged or by a fault."""
    demotions: int = always("regions")
    """Huge pages that the policy split."""
    footprint_bytes: int = always("bytes")
    """Resident memory at the start of the ROI, or each workload's peak for a whole program."""
    resident_bytes: int = always("bytes")
    """Resident memory at the end of the ROI, when a whole program has one process left."""
    peak_resident_bytes: int | None = optional("bytes")
    """The most resident memory since exec."""
    huge_bytes: int = always("bytes")
    """Memory in huge pages at the end of the ROI."""
    peak_huge_bytes: int | None = optional("bytes")
    """The most memory that was in huge pages during the ROI."""
    mean_huge_bytes: int | None = optional("bytes")
    """Memory in huge pages, averaged over the ROI's user instructions."""
    interrupts: int = always("interrupts")
    """The PCC's interrupts, as the guest counted them."""
    rounds: int = always("rounds")
    """Calls of the policy."""
    failed_promotions: int = always("regions")
    """Promotions that the driver refused. The result's `driver` part has the reasons."""
    base_footprint_bytes: int | None = optional("bytes")
    """The footprint with 4KB pages, if the budget or the fragmentation needed it beforehand."""
    budget_bytes: int | None = optional("bytes")
    """The budget that was in force."""
    compaction_scanned_pages: int | None = optional("4KB pages")
    """Pages that compaction looked at, from the workloads' start to the end of the ROI."""
    compacted_pages: int | None = optional("4KB pages")
    """Pages that compaction moved in that time."""
    compaction_successes: int | None = optional("allocations")
    """Allocations in that time that waited for compaction, and then got their memory."""
    copied_bytes: int | None = optional("bytes")
    """Whole pages that the kernel copied in that time: to promote, to move, or on a write."""
    zeroed_bytes: int | None = optional("bytes")
    """Whole pages that the kernel cleared in that time, page tables included."""
    median_fault_instructions: int | None = optional("instructions")
    """The median length of a fault, with any promotion that it makes. Here each load or store of
    a string instruction counts as an instruction. Pages that a system call fills are left out."""
    p99_fault_instructions: int | None = optional("instructions")
    """The 99th percentile. It and the median are rounded down by up to 1%."""
    longest_fault_instructions: int | None = optional("instructions")
    """The longest fault. A length includes any other task that runs before the fault ends."""
    median_fault_cycles: int | None = optional("cycles", "timing")
    """The median time of a fault. Only a run that is timed whole has these three."""
    p99_fault_cycles: int | None = optional("cycles", "timing")
    """The 99th percentile."""
    longest_fault_cycles: int | None = optional("cycles", "timing")
    """The longest fault."""
    compaction_stalls: int = always("stalls")
    """Allocations that had to wait for compaction."""
    cycles: int | None = optional("cycles")
    """The elapsed time of the ROI."""
    cycles_without_policy: int | None = optional("cycles")
    """The elapsed time less the policy's, its scans' and any `assist_cycles`. Only a run on one
    core has it."""
    translation_cycles: int | None = optional("cycles")
    """What `cycles` would fall by if no TLB miss or walk took any time. Only a hand-off with
    `sample.twice` has it."""
    local_data_requests: int | None = optional("requests", "caches")
    """Requests for data that reached the DRAM of the requester's own socket."""
    remote_data_requests: int | None = optional("requests", "caches")
    """Requests for data that reached another socket's DRAM."""
    local_table_requests: int | None = optional("requests", "caches")
    """Walkers' requests that reached the DRAM of their own socket."""
    remote_table_requests: int | None = optional("requests", "caches")
    """Walkers' requests that reached another socket's DRAM."""
    memory_writebacks: int | None = optional("requests", "caches")
    """Dirty cache lines that were written back to DRAM."""
    pcc_area_mm2: float | None = optional("mm²")
    """An estimate of the area of one 2MB PCC with the paper's tags, or of your own tracker."""
    pcc_access_nj: float | None = optional("nJ")
    """An estimate of the energy of one access to it."""
    pcc_area_with_roots_mm2: float | None = optional("mm²")
    """The same area if the tags also hold the page-table root, as the model's do."""
    pcc_access_with_roots_nj: float | None = optional("nJ")
    """The same energy with those tags."""
    translation_area_mm2: float | None = optional("mm²")
    """An estimate of one core's TLBs and walk caches, with any PCCs and MMU plug-in in use."""
    translation_energy_nj: float | None = optional("nJ")
    """An estimate of the lookups that user data made in those. Walks' loads are left out."""


class Derived(Record):
    """Figures that tables compute from a run's metrics, and from those of base and ideal."""

    bloat_bytes: int | None = optional("bytes")
    """`resident_bytes`, less base's."""
    peak_bloat_bytes: int | None = optional("bytes")
    """`peak_resident_bytes`, less base's."""
    own_work: int | None = optional("instructions")
    """The instructions of the kernel and the policy, less base's. Each load or store of a string
    instruction counts as one. It is negative if the policy saves more in faults than it spends."""
    removable_walks_removed: float | None = optional("share")
    """The walks saved over base, as a share of those that ideal saves. It is absent if ideal saves
    under 5% of base's walks, or under 1,000."""
    speedup: float | None = optional("ratio")
    """Base's `cycles` over the run's."""
    speedup_ci95: float | None = optional("ratio")
    """Half the width of the speedup's 95% interval, if both runs were sampled."""
    speedup_without_policy: float | None = optional("ratio")
    """Base's `cycles` over the run's `cycles_without_policy`."""
    overhead: float | None = optional("share")
    """The share of `cycles` that is not in `cycles_without_policy`."""
    lag_accesses: int | None = optional("accesses")
    """How long the policy takes to follow a change of phase, if work markers divide a whole program
    into phases. It is the share of a phase's removable walks that were left, times its accesses,
    and is averaged over the phases after the first."""
    walk_rate: float | None = optional("share")
    """`walks` over `accesses`."""
    remote_leaf_share: float | None = optional("share")
    """`remote_leaf_reads`, as a share of all leaf reads."""
    all_walk_rate: float | None = optional("share")
    """`walks` and `plugin_walks` together, over `accesses`."""
    huge_share: float | None = optional("share")
    """`huge_bytes` over `footprint_bytes`."""
    cycles_per_walk: float | None = optional("cycles")
    """`walk_cycles` over `walks`."""
    walk_cycle_share: float | None = optional("share")
    """`walk_cycles` over `user_cycles`."""
    share_of_ideal: float | None = optional("share")
    """Ideal's `cycles` over the run's."""
    cycles_ci95: int | None = optional("cycles")
    """Half the width of the 95% interval of `cycles`, if the run was sampled."""
    pcc_bytes: int | None = optional("bytes")
    """The storage of one core's PCC, counted as the paper counts it."""
