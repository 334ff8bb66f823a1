"""A virtual machine, whose host is modelled by model/host."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from pccsim.config import settings
from pccsim.config.topology import Span, Topology
from pccsim.config.values import (
    BOOT,
    RUN,
    WINDOW,
    Count,
    Group,
    OptionalCount,
    Share,
    Size,
    Unsettable,
    setting,
)
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.features.giant_pages import NONE_MADE, GiantPages
from pccsim.features.page_tables import PageTables
from pccsim.guest.report import Readings
from pccsim.guest.script import DRIVER, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError
from pccsim.support.units import HUGE_PAGE, format_size, parts_per_million

_NO_LIMIT = (1 << 64) - 1
_TABLES_IN_A_HUGE_PAGE = 512


class Vm(Group):
    enabled: bool = setting(BOOT, False)
    """Run the guest under a modelled host, so that every walk is a nested one."""
    host_pages: Literal["4K", "2M", "1G", "scan", "pcc"] = setting(RUN, "4K")
    """The size of the pages that back the guest. With scan or pcc they start as 4K, and the host
    promotes in address order, or what its own PCC ranks highest."""
    contiguous: bool = setting(RUN, False)
    """The host's 4KB pages lie in order in its memory, so a TLB that coalesces pages still can."""
    hypercall: bool = setting(RUN, False)
    """After each promotion, the guest asks the host to promote the same block."""
    exchange: Count = setting(RUN, 0, "2MB blocks", (0, 512))
    """Trident-pv: a 1GB promotion has the host exchange the frames of so many huge pages in each
    hypercall. With 0 it copies them."""
    sockets: Literal["visible", "hypercall", "discover"] = setting(BOOT, "visible")
    """Whether the guest sees the sockets as NUMA nodes. If not, it has one node, and to replicate
    its page tables it asks the host for each core's socket, or discovers which cores share one."""
    host_memory: Annotated[Size | None, Unsettable] = setting(RUN, None, "bytes")
    """The host's memory on all nodes together. By default it is twice the guest's."""
    fragmentation: Share = setting(RUN, "0%", "share")
    """The share of the host's 2MB frames, chosen by the seed, that cannot be huge pages."""
    budget: Annotated[Size | None, Unsettable] = setting(RUN, None, "bytes")
    """The most of the guest's memory that the host may back with huge pages."""
    interval: Count = setting(RUN, 6_000_000, "accesses", (30, 1 << 48))
    """The time from one of the host's rounds to the next, in user accesses of all cores."""
    regions: Count = setting(RUN, 128, "2MB blocks", (0, 1 << 20))
    """The most promotions in one of the host's rounds."""
    pcc_entries: Count = setting(RUN, 128, "entries", (1, 4096))
    """The size of the host's PCC, which all cores share."""
    host_tables: Literal["fixed", "migrate", "replicate"] = setting(RUN, "fixed")
    """Whether the host's page tables stay where they start, move in each round to the memory
    that they map, or have a copy on every node."""
    table_node: OptionalCount = setting(RUN, None, "node")
    """The node on which they start. By default each is with the memory that it maps."""
    nested_tlb: Count = setting(RUN, 16, "entries", (0, 4096))
    """The size of each core's nested TLB, which is assumed. 0 leaves it out."""
    walk_caches: bool = setting(RUN, True)
    """Give the host's tables walk caches of their own, as large as the guest's."""
    exit_cycles: Count = setting(WINDOW, 1000, "cycles", (0, 1 << 40))
    """What a hypercall's exit costs. Trident's authors measured about 300ns."""
    promotion_cycles: Count = setting(WINDOW, 1_600_000, "cycles", (0, 1 << 40))
    """What the host takes to copy 2MB. It is assumed to be what the guest takes."""
    shootdown_cycles: Count = setting(WINDOW, 5000, "cycles", (0, 1 << 40))
    """What it takes the host to stop every core and flush its TLBs, which is assumed."""
    exchange_cycles: Count = setting(WINDOW, 2000, "cycles", (0, 1 << 40))
    """What the host takes to exchange one pair of frames, which is assumed."""


class Settings(settings.Config):
    vm: Vm = Vm()

    @model_validator(mode="after")
    def _names_the_hosts_node(self) -> Self:
        self.check_nodes("vm.table_node", [self.vm.table_node or 0])
        return self


class Metrics(metrics.Metrics):
    host_huge_bytes: int | None = optional("bytes")
    """The guest's memory that the host backs with huge pages, at the end of the ROI."""
    split_huge_share: float | None = optional("share")
    """The share of the guest's huge pages that the host then backs with 4KB pages."""
    host_cycles: int | None = optional("cycles")
    """The host's exits, copies and shootdowns, at their stated costs. It is part of `cycles`."""


class VirtualMachine(Feature):
    SETTINGS, METRICS = Settings, Metrics
    OPTIONAL = (
        *("vm.host_pages", "vm.hypercall", "vm.exchange"),
        *("vm.budget", "vm.fragmentation", "vm.host_tables"),
    )
    config: Settings

    @property
    def _hides_sockets(self) -> bool:
        return self.config.vm.enabled and self.config.vm.sockets != "visible"

    def check(self) -> None:
        config, vm, guest = self.config, self.config.vm, self.setup.topology.memory
        by_node = {
            "os.mem_bind": config.os.mem_bind,
            "os.mem_mode=interleave": config.os.mem_mode == "interleave",
            **self.setup[PageTables].naming_nodes(),
            "a workload's nodes": any(workload.nodes for workload in config.workloads),
        }
        if self._hides_sockets and (used := [name for name in by_node if by_node[name]]):
            raise PccsimError(
                f"with vm.sockets={vm.sockets} the guest has one node, so it cannot use "
                + " or ".join(used)
            )
        if vm.enabled and vm.host_memory is not None and vm.host_memory < guest:
            raise PccsimError(
                f"vm.host_memory: a host of {format_size(vm.host_memory)} cannot hold a guest of "
                f"{format_size(guest)}, since overcommit is not modelled"
            )

    def unread(self) -> Unread:
        vm = self.config.vm
        if self.config.machine.sockets == 1:
            yield ("vm.host_tables", "vm.table_node", "vm.sockets"), settings.ONE_SOCKET
        if vm.host_pages != "pcc":
            yield ("vm.pcc_entries",), "the host has no PCC"
        if vm.host_pages not in ("scan", "pcc"):
            yield ("vm.regions",), "the host promotes nothing by itself"
        if not self.policy.obeys("vm.hypercall"):
            yield ("vm.hypercall",), "only the promotions in the driver's rounds make the hypercall"
        if not self.setup[GiantPages].active:
            yield ("vm.exchange",), NONE_MADE
        if not vm.enabled:
            yield ("vm.",), "vm.enabled is not set"

    def uses_seed(self) -> bool:
        return self.config.vm.enabled and self.config.vm.fragmentation != "0%"

    def most_memory(self, usual: int) -> int:
        return min(usual, self.config.vm.host_memory or usual)

    def topology(self, usual: Topology) -> Topology:
        """Each node keeps room for a copy of the host's tables, at the end of its largest span."""
        if not self.config.vm.enabled:
            return usual
        size = (usual.spans[-1].end // 500 // HUGE_PAGE + 1) * HUGE_PAGE
        largest = [max(reversed(node.spans), key=lambda span: span.size) for node in usual.nodes]
        rooms = tuple(Span(span.end - size, size) for span in largest)
        return replace(usual, reserved=rooms, flat=self._hides_sockets)

    def hardware(self) -> dict[str, Any]:
        vm, topology = self.config.vm, self.setup.topology
        guest = topology.memory
        spare = guest if vm.host_memory is None else max(vm.host_memory - guest, 0)
        derived = {
            "ranges": [end for span in topology.spans for end in (span.start, span.end)],
            "table_starts": [room.start for room in topology.reserved],
            # The model draws a lot for each frame, so a vast host is cut down to an ample one.
            "spare_bytes": min(spare, 16 * guest) // len(topology.nodes),
            "broken_ppm": parts_per_million(vm.fragmentation),
            "budget_bytes": _NO_LIMIT if vm.budget is None else min(vm.budget, _NO_LIMIT),
            "table_node": -1 if vm.table_node is None else vm.table_node,
            "seed": self.config.seed,
        }
        return {"vm": vm.model_dump(mode="json") | derived}

    def boot_options(self) -> list[str]:
        return ["numa=off"] * self._hides_sockets

    def add_steps(self, job: Job, needs: Needs) -> None:
        if self._hides_sockets and self.setup[PageTables].places_tables:
            way = 1 if self.config.vm.sockets == "hypercall" else 2
            job.load.append(write(DRIVER + "sockets", way))

    def tunables(self) -> dict[str, int | None]:
        vm = self.config.vm
        return {"hypercall": vm.hypercall, "exchange_batch": vm.exchange} if vm.enabled else {}

    def abilities(self) -> list[str]:
        return ["vm"] * self.config.vm.enabled

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        vm, sizes = self.config.vm, roi.host_pages
        if not vm.enabled:
            return {}
        own: Figures = {"host_huge_bytes": HUGE_PAGE * sum(size in "21" for size in sizes)}
        if behind := [sizes[each.block] for each in seen.maps["end"].blocks if each.kind == "huge"]:
            own["split_huge_share"] = round(behind.count("4") / len(behind), 4)
        # The host's work stalls the guest. It is added here, since a sample would miss a stall.
        if "cycles" in found:
            copied = found["host_promotions"] + found["host_table_moves"] / _TABLES_IN_A_HUGE_PAGE
            own["host_cycles"] = round(
                found["hypercalls"] * vm.exit_cycles
                + found["host_shootdowns"] * vm.shootdown_cycles
                + found["host_exchanges"] * vm.exchange_cycles
                + copied * vm.promotion_cycles
            )
            own["cycles"] = found["cycles"] + own["host_cycles"]
        return own

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        if self.config.vm.enabled:
            message = "The guest ran under a modelled host, whose costs and nested TLB are assumed."
            yield Caveat(kind="modelled-host", message=message)

    def caption(self) -> list[str]:
        return ["modelled host"] * self.config.vm.enabled
