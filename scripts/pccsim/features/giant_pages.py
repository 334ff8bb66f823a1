"""Transparent 1GB pages, whether the 1GB PCC advises them or the policy makes them itself."""

from collections.abc import Iterator
from typing import Literal

from pccsim.config import settings
from pccsim.config.values import RUN, Count, Group, OptionalCount, setting
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.features.fragmentation import Fragmentation
from pccsim.guest import sizing
from pccsim.guest.report import Reading, Readings
from pccsim.guest.script import DRIVER, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError
from pccsim.support.units import GIB, KIB, format_size

NONE_MADE = "the run makes no transparent 1GB pages"
# Linux keeps data of its own in the first and last gigabytes, and in those beside the hole at 3GiB.
_SPOILED_GIGABYTES = 4


class Os(settings.Os):
    giant_pages: bool = setting(RUN, False)
    """Promote the regions that the 1GB PCC advises to 1GB pages. Otherwise the advice is only
    logged."""
    giant_policy: Count = setting(RUN, 0, within=(0, 1))
    """The rule for advising a 1GB page. 0 compares the two PCCs; 1 counts walks to 2MB pages."""
    giant_min_walks: OptionalCount = setting(RUN, None, "walks")
    """The fewest walks in a round for which a 1GB page is advised. The driver has a default."""


class Trident(Group):
    compaction: Literal["smart", "linear"] = setting(RUN, "smart")
    """Whether to free the gigabyte that holds the least, or the first that can be freed. Every
    policy that makes 1GB pages uses it."""


class Settings(settings.Config):
    os: Os = Os()
    trident: Trident = Trident()


class Metrics(metrics.Metrics):
    giant_bytes: int | None = optional("bytes")
    """Memory in transparent 1GB pages at the end of the ROI. It is part of `huge_bytes`."""
    peak_giant_bytes: int | None = optional("bytes")
    """The most that was in transparent 1GB pages, up to then."""
    giant_faults: int | None = optional("faults")
    """Faults that mapped a 1GB page, from the workloads' start to the end of the ROI."""
    giant_promotions: int | None = optional("regions")
    """Promotions to 1GB pages in that time. `promotions` counts only those to 2MB pages."""
    giant_demotions: int | None = optional("regions")
    """Demotions of 1GB pages in that time. events.csv gives the cause of each."""
    giant_compaction_bytes: int | None = optional("bytes")
    """What was copied in that time to empty gigabytes, apart from the promoted regions' copy."""
    usable_gigabytes: int | None = optional("gigabytes")
    """Aligned gigabytes of physical memory that hold nothing unmovable, at the end of the ROI."""


def _node_for(mapped: int) -> int:
    """The memory in which a node can give so many bytes 1GB pages, or copy them to such."""
    return (mapped // GIB + _SPOILED_GIGABYTES) * GIB


class GiantPages(Feature):
    SETTINGS, METRICS = Settings, Metrics
    POLICY_ONLY = ("os.giant_", "trident.compaction")
    config: Settings

    @property
    def _takes_advice(self) -> bool:
        return self.policy.reads_pcc and self.policy.obeys("os.giant_")

    @property
    def active(self) -> bool:
        return self.policy.giant_pages or (self.config.os.giant_pages and self._takes_advice)

    @property
    def _in_faults(self) -> bool:
        return self.policy.giant_faults and self.policy.fault == "huge"

    def implied(self) -> dict[str, object]:
        return self.setup.without_reservations if self.active else {}

    def check(self) -> None:
        if self.active and self.policy.reserves:
            raise PccsimError(
                f"os.giant_pages cannot work with os.fault={self.policy.fault}; leave one out"
            )

    def unread(self) -> Unread:
        if not self.policy.reads_pcc:
            yield ("os.giant_",), self.setup.ignored
        if not self.active:
            yield ("trident.compaction",), NONE_MADE
        if (pool := self.policy.linked.get("giant_pool")) and not self._in_faults:
            yield (pool.setting,), "no fault maps a 1GB page"

    def node_memory(self, mapped: int, usual: int) -> int:
        return max(usual, _node_for(mapped)) if self.active and mapped >= GIB else usual

    def add_steps(self, job: Job, needs: Needs) -> None:
        if self._in_faults:
            # The pool starts full, as it would on a machine that had been idle.
            job.load.append(write(DRIVER + "giant_pool", self.policy.giant_pool))
            job.load.append(write(DRIVER + "giant_faults_enabled", 1))

    def tunables(self) -> dict[str, int | None]:
        os = self.config.os
        own = {"giant_policy": os.giant_policy, "giant_min_walks": os.giant_min_walks}
        if self.active:
            own["giant_pages"] = not self.policy.giant_pages
            own["smart_compaction"] = self.config.trident.compaction == "smart"
        return own

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        grown = seen.since_start(Reading.driver_counters)
        return {
            **{name: seen.end.driver(name) for name in ("giant_bytes", "peak_giant_bytes")},
            **{name: grown[name] for name in ("giant_faults", "giant_promotions")},
            "giant_demotions": sum(n for k, n in grown.items() if k.startswith("giant_demotions_")),
            "giant_compaction_bytes": grown["giant_compacted_pages"] * 4 * KIB,
            "usable_gigabytes": seen.maps["end"].usable_gigabytes,
        }

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        if not self.active or totals.peak_giant_bytes:
            return
        node = _node_for(max(totals.peak_resident_bytes or 0, GIB))
        fix = f"machine.memory={format_size(sizing.for_all_nodes(self.config, node))} would do"
        if self.setup[Fragmentation].active:
            fix += ", with an os.margin of 2GiB and a fragmenter that leaves only movable pages"
        failures = {each["detail"] for each in seen.end.events() if each["event"] == "fail_1g"}
        if not seen.end.driver("giant_mappable"):
            cause = (
                "no private mapping of the program covers an aligned 1GB. One of 2GiB always does"
            )
        elif not totals.usable_gigabytes:
            cause = f"every gigabyte of the guest holds a page that cannot move; {fix}"
        elif "memory" in failures:
            cause = f"the guest had too little free memory to empty a gigabyte; {fix}"
        elif failures:
            cause = f"each promotion failed ({', '.join(sorted(failures))}); see events.csv"
        else:
            cause = "the policy asked for none. Under the PCC, try the other os.giant_policy"
        message = f"The run had no page larger than 2MB, because {cause}."
        yield Caveat(kind="no-giant-pages", message=message)
