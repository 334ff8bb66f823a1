"""Fragmented memory, and the allocators that resist it.

guest-kernel/src/mm/pcc/sim/fragment.c caps free memory and pins pages. The other fragmenters age
the guest, and are modes of disk-images/workloads/fragmenter.c.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pccsim.build import native
from pccsim.config import settings
from pccsim.config.declarations import reset
from pccsim.config.values import BOOT, LOAD, Amount, Share, Unsettable, setting
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.features.tuning import Tuning, watermarks
from pccsim.guest import programs, sizing
from pccsim.guest.report import Readings
from pccsim.guest.script import BLOCKS, DRIVER, FILLER, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import always, optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError
from pccsim.support.units import (
    GIB,
    HUGE_PAGE,
    KIB,
    MIB,
    MILLION,
    amount_in_bytes,
    format_size,
    parts_per_million,
)

Work = Mapping[int, Sequence[int]]
"""For each node, the two numbers that say how much the slab fragmenter did."""

_ALLOCATORS = ("os.allocator", "os.prudence")
_LEAST_MARGIN = 32 * MIB
_SMALL_RESERVE = 4 * MIB
_NEAR_TARGET = 0.05
# An inode and a dentry. Each step keeps a file for every four blocks.
_FILE_BYTES = KIB
# It gives up once it keeps this share of memory. Before that, it fills Linux's reserve and the
# room in the kernel's own blocks.
_SLAB_SHARE = 1 / 8
_KERNEL_ROOM = 12 * MIB
_PARTIAL_SHARE = 1 / 16
# A fallback raises a node's watermarks by a 2MB block, however low they are. The rest is slack.
_LEAST_BOOST = 3 * MIB


class Os(settings.Os):
    fragmentation: Annotated[Share | None, Unsettable] = setting(LOAD, None, "share")
    """Limit free memory to the footprint and its margin, and break this share of its 2MB
    blocks."""
    fragmenter: Literal["pin", "slab", "cache", "partial"] = setting(LOAD, "pin")
    """What breaks the blocks: a pinned page in each, the kernel's own objects, the page cache, or
    partly unmapped regions."""
    margin: Amount = setting(LOAD, "35%", "size or share")
    """The free memory that fragmentation leaves beyond the footprint. It is at least 32MiB. If
    Linux's reserve is over 4MiB, room for the rest of it is added."""
    allocator: Literal["stock", "illuminator"] = setting(BOOT, "stock")
    """Linux's own page allocator, or Illuminator, which keeps unmovable pages together."""
    prudence: bool = setting(BOOT, False)
    """Reuse objects whose RCU grace period has ended before taking a new slab."""


class Settings(settings.Config):
    os: Os = Os()


class Metrics(metrics.Metrics):
    free_blocks_at_start: int = always("2MB blocks")
    """Wholly free blocks at the start of the ROI."""
    pinned_blocks: int = always("2MB blocks")
    """Blocks in which fragmentation pinned a page."""
    offered_blocks: int | None = optional("2MB blocks")
    """The free blocks that the cap on memory left for the fragmenter to break."""
    fragmentation_reached: float | None = optional("share")
    """The share of `offered_blocks` that were no longer wholly free after the fragmenter."""
    unmovability_index: float | None = optional("share")
    """The share of usable 2MB blocks that hold an unmovable page, at the end of the ROI."""
    unmovability_index_at_start: float | None = optional("share")
    """The same at its start."""
    fragmentation_index: float | None = optional("share")
    """One less the mean size of a free chunk over 2MB, at the end of the ROI. It is 0 if all free
    memory is in whole blocks, and nearly 1 if it is in single pages."""
    fragmentation_index_at_start: float | None = optional("share")
    """The same at its start."""
    polluted_blocks: int | None = optional("2MB blocks")
    """Blocks that hold both unmovable and movable pages, at the end of the ROI."""
    polluted_blocks_at_start: int | None = optional("2MB blocks")
    """The same at its start."""


def margin(config: Settings, footprint: int) -> int:
    return max(amount_in_bytes(config.os.margin, footprint), _LEAST_MARGIN)


def work_done(out: Path) -> Work:
    lines = (out / "guest/out/fragmenter").read_text().splitlines()
    return {int(node): list(map(int, rest)) for _, node, *rest in map(str.split, lines)}


@dataclass(frozen=True)
class Pool:
    """The free memory that the cap leaves, and what the fragmenter is to do to it."""

    config: Settings
    needed: int
    """The bytes that the workloads need under base."""
    nodes: list[int]
    guest_nodes: int
    min_free: int
    """Linux's reserve on all nodes together, in bytes."""

    @property
    def _free(self) -> int:
        """A larger reserve takes nothing from the workloads."""
        more = self._reserve(self.min_free) - self._reserve(self.while_ageing)
        return self.needed + margin(self.config, self.needed) + more * len(self.nodes)

    @property
    def while_ageing(self) -> int:
        """No fragmenter could break the blocks in Linux's reserve, so that starts small."""
        return min(self.min_free, _SMALL_RESERVE)

    @property
    def _ppm(self) -> int:
        return parts_per_million(self.config.os.fragmentation or "0%")

    @property
    def _blocks(self) -> int:
        """The free blocks that the cap leaves on each node."""
        return -(-self._free // len(self.nodes) // HUGE_PAGE)

    def _reserve(self, min_free: int) -> int:
        """Linux's watermarks on one node, and what it keeps back in the zone below 4GB."""
        nodes = self.guest_nodes
        above_4gb = max((self.config.machine.memory or 0) // nodes - 3 * GIB, 0)
        least = min_free // nodes
        return least + max(least, _LEAST_BOOST) + above_4gb // 128

    @property
    def _kept(self) -> int:
        """The most that the fragmenter keeps of one node's memory. The page cache can be freed."""
        pool = self._blocks * HUGE_PAGE
        if self.config.os.fragmenter == "slab":
            return int(self._reserve(self.while_ageing) + pool * _SLAB_SHARE)
        partial = self.config.os.fragmenter == "partial"
        return int(partial * pool * _PARTIAL_SHARE * self._ppm / MILLION)

    @property
    def target(self) -> int:
        """How many blocks of each node to break."""
        return round(self._blocks * self._ppm / MILLION)

    def cap(self) -> str:
        """What to write to the driver's file `fragment`."""
        pinned = self._ppm * (self.config.os.fragmenter == "pin")
        return f"{self._free} {pinned} {','.join(map(str, self.nodes))}"

    def check_room(self) -> None:
        nodes, margin = len(self.nodes), self._free - self.needed
        # The workloads' page tables take a 512th.
        if (
            taken := nodes * (self._kept + self._reserve(self.min_free)) + self.needed // 512
        ) > margin:
            raise PccsimError(
                f"the {self.config.os.fragmenter} fragmenter would leave the workload too little "
                f"memory: with Linux's reserve it may keep {-(-taken // MIB)}MiB, and os.margin "
                f"comes to {format_size(margin // MIB * MIB)}; raise os.margin",
                "out-of-memory",
            )

    def commands(self, work: Work | None) -> list[list[str]]:
        """The fragmenter's arguments for each node. With `work`, slab repeats that work."""
        mode, blocks = self.config.os.fragmenter, self._blocks
        steps = 4 * (self._kept + _KERNEL_ROOM) // (_FILE_BYTES * blocks)
        arguments: dict[str, list[object]] = {
            "slab": [steps, steps],
            "cache": [f"{programs.SHARED}/{FILLER}"],
        }
        own = arguments.get(mode, [])
        shared = (
            blocks,
            0 if work else self.target,
            self.config.seed,
            self._reserve(self.while_ageing),
        )
        return [
            list(map(str, (mode, node, *shared, *(work[node] if work else own))))
            for node in self.nodes
            if self.target
        ]


class Fragmentation(Feature):
    SETTINGS, METRICS = Settings, Metrics
    # Ideal ignores pressure on memory, and base has no huge pages to lose to it.
    PRESSURE = ("os.fragment", "os.margin")
    OPTIONAL = (*PRESSURE, *_ALLOCATORS)
    RESET = ("os.fragment", *_ALLOCATORS)
    FILES: ClassVar = {"fragmenter": "fragmenter"}
    config: Settings

    @property
    def active(self) -> bool:
        return self.config.os.fragmentation is not None and self.policy.obeys("os.fragmentation")

    @property
    def _ages(self) -> bool:
        return self.active and self.config.os.fragmenter != "pin"

    @property
    def _is_stock(self) -> bool:
        return self.config.os.allocator == "stock" and not self.config.os.prudence

    def needs_footprint(self) -> bool:
        return self.active

    def uses_seed(self) -> bool:
        return self._ages

    def loads_on_qemu(self) -> bool:
        """Both engines then get the same aged guest."""
        return self._ages

    def implied(self) -> dict[str, object]:
        gem5 = self.config.gem5
        if self.config.engine == "qemu" or not self._ages:
            return {}
        if gem5.script or ("load" in gem5.model_fields_set and gem5.load == "gem5"):
            raise PccsimError(
                f"QEMU runs os.fragmenter={self.config.os.fragmenter} and hands the guest to gem5, "
                "so leave gem5.load=gem5 and gem5.script out"
            )
        return {"gem5.load": "qemu"}

    def unread(self) -> Unread:
        if not self.policy.obeys("os.fragmentation"):
            yield ("os.fragment",), self.setup.ignored
        elif not self.active:
            yield ("os.fragmenter",), "os.fragmentation, which is its target, is not set"

    def node_memory(self, mapped: int, usual: int) -> int:
        """Every run has room for the margin, so that fragmented runs share its machine."""
        return usual + sizing.with_overhead(margin(self.config, mapped))

    def memory_advice(self) -> str:
        return f", or change os.margin from {self.config.os.margin}" * self.active

    def boot_options(self) -> list[str]:
        os = self.config.os
        return ["pcc.illuminator"] * (os.allocator == "illuminator") + [
            "pcc.prudence"
        ] * os.prudence

    def add_steps(self, job: Job, needs: Needs) -> None:
        if not self.active:
            return
        config, mode = self.config, self.config.os.fragmenter
        tuning, needed = self.setup[Tuning], max(needs.footprint, needs.demand)
        pool = Pool(
            config,
            needed,
            self.setup.memory_nodes,
            self.setup.topology.guest_nodes,
            tuning.min_free_kbytes * KIB,
        )
        cap, work = write(DRIVER + "fragment", pool.cap()), None
        reading = ["snapshot", "fragmented", DRIVER + "offered_blocks", DRIVER + "stats/", BLOCKS]
        if not self._ages:
            job.load += [cap, reading]
            return
        if needs.age:
            pool.check_room()
            # A better allocator may never reach the target, so it gets stock Linux's work.
            if mode == "slab" and pool.target and not self._is_stock:
                work = work_done(needs.age(reset(config, _ALLOCATORS)))
        job.files["fragmenter"] = native.guest() / "fragmenter"
        job.filler_bytes = 2 * self.setup.topology.memory * (mode == "cache")
        runs = [["fragmenter", f"{programs.SHARED}/fragmenter", *r] for r in pool.commands(work)]
        # Compaction would mend the blocks while they were being broken, so it starts afterwards.
        job.age += [
            *watermarks(pool.while_ageing // KIB, 0),
            cap,
            *runs,
            write(DRIVER + "drain", 1),
            reading,
        ]
        if mode == "partial" and self.policy.reserves:
            job.load.append(write(DRIVER + "adopt_blocks", 1))

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        own: Figures = {
            "free_blocks_at_start": seen.begin.driver("free_blocks"),
            "pinned_blocks": seen.begin.driver("pinned_blocks"),
        }
        for suffix, memory in (("_at_start", seen.maps["begin"]), ("", seen.maps["end"])):
            own[f"unmovability_index{suffix}"] = memory.unmovability_index
            own[f"fragmentation_index{suffix}"] = memory.fragmentation_index
            own[f"polluted_blocks{suffix}"] = memory.count("polluted")
        if aged := seen.maps.get("fragmented"):
            offered, nodes = seen.fragmented.driver("offered_blocks"), self.setup.memory_nodes
            whole = sum(block.kind == "free" and block.node in nodes for block in aged.blocks)
            own["offered_blocks"] = offered
            own["fragmentation_reached"] = round(max(1 - whole / offered, 0), 4)
        return own

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        reached, os = totals.fragmentation_reached, self.config.os
        if reached is None or os.fragmentation is None or not totals.offered_blocks:
            return
        over = reached - parts_per_million(os.fragmentation) / MILLION
        # The slab fragmenter's target is stock Linux's, and another allocator should stay below.
        if os.fragmenter == "slab" and not self._is_stock:
            over = max(over, 0)
        if abs(over) > max(_NEAR_TARGET, 1.5 / totals.offered_blocks):
            yield Caveat(
                kind="fragmentation-missed",
                message=f"The {os.fragmenter} fragmenter broke {reached:.0%} of the "
                f"{totals.offered_blocks} free blocks, and not the {os.fragmentation} that was "
                "asked for.",
            )

    def caption(self) -> list[str]:
        os = self.config.os
        parts = {
            f"fragmentation {os.fragmentation}": os.fragmentation,
            f"{os.fragmenter} fragmenter": os.fragmenter != "pin",
            "Illuminator": os.allocator == "illuminator",
            "Prudence": os.prudence,
        }
        return [part for part, applies in parts.items() if applies]
