"""Linux's own settings that decide how readily a huge page is found, and what a new page costs."""

from typing import Annotated, Literal

from pydantic import Field

from pccsim.config import settings
from pccsim.config.topology import HOLE_END
from pccsim.config.values import BOOT, LOAD, Count, Unsettable, setting
from pccsim.features.base import Feature, Needs, Unread
from pccsim.guest.script import THP, Job, Script, write
from pccsim.support.units import HUGE_PAGE, KIB

_DEFRAG = {"stock": "madvise", "paper": "always"}
_PROACTIVENESS = {"stock": 20, "paper": 0}
_PAPER_KBYTES = 4096
# Turning THP on makes Linux reserve so many 2MB blocks in each zone, up to a share of all memory.
_BLOCKS_IN_A_ZONE, _MOST_RESERVED = 11, 1 / 20

Defrag = Literal["always", "defer", "defer+madvise", "madvise", "never"]
Kbytes = Annotated[Count, Field(ge=1024, le=1 << 20)]
Percent = Annotated[Count, Field(le=100)]


class Os(settings.Os):
    tuning: Literal["stock", "paper"] = setting(LOAD, "stock")
    """Gives the next three their defaults: those of a distribution with THP on, or those of our
    studies of the PCC paper."""
    defrag: Annotated[Defrag | None, Unsettable] = setting(LOAD, None)
    """Linux's setting for whether a huge fault waits for compaction: always, defer, defer+madvise,
    madvise or never. Stock is madvise, and the paper's is always. Under ideal it is always."""
    min_free_kbytes: Annotated[Kbytes | None, Unsettable] = setting(LOAD, None, "KiB")
    """Linux's reserve of free memory, from 1,024 to 2^20, under every policy. Stock is what THP
    sets, which is 22MiB for each zone and at most 5% of memory. The paper's is 4,096."""
    compaction_proactiveness: Annotated[Percent | None, Unsettable] = setting(LOAD, None)
    """How hard Linux compacts memory in the background, from 0 to 100, under every policy. Stock is
    20, and the paper's is 0."""
    init_on_alloc: bool = setting(BOOT, False)
    """Clear every page and kernel object when it is allocated, as Debian does. Linux 6.12 then
    clears a huge page twice, and clears a reservation's whole block at once."""


class Settings(settings.Config):
    os: Os = Os()


def watermarks(min_free_kbytes: int, proactiveness: int) -> Script:
    values = {"min_free_kbytes": min_free_kbytes, "compaction_proactiveness": proactiveness}
    return [write(f"/proc/sys/vm/{name}", value) for name, value in values.items()]


class Tuning(Feature):
    SETTINGS = Settings
    POLICY_ONLY = RESET = ("os.defrag",)
    config: Settings

    @property
    def min_free_kbytes(self) -> int:
        os, topology = self.config.os, self.setup.topology
        if os.min_free_kbytes or os.tuning == "paper":
            return os.min_free_kbytes or _PAPER_KBYTES
        # A node has one zone below 4GB and one above, if it has memory there.
        nodes = [topology.spans] if topology.flat else [node.spans for node in topology.nodes]
        zones = sum(len({span.start < HOLE_END for span in spans}) for spans in nodes)
        return (
            min(zones * _BLOCKS_IN_A_ZONE * HUGE_PAGE, int(topology.memory * _MOST_RESERVED)) // KIB
        )

    def unread(self) -> Unread:
        policy = self.policy
        if policy.eager or not (policy.has_large_faults or policy.hooks_faults):
            yield ("os.defrag",), self.setup.ignored

    def boot_options(self) -> list[str]:
        return ["init_on_alloc=1"] * self.config.os.init_on_alloc

    def add_steps(self, job: Job, needs: Needs) -> None:
        """This comes after huge faults are enabled, since enabling them raises min_free_kbytes."""
        os = self.config.os
        defrag = "always" if self.policy.eager else os.defrag or _DEFRAG[os.tuning]
        job.load.append(write(THP + "defrag", defrag))
        given = os.compaction_proactiveness
        job.load += watermarks(
            self.min_free_kbytes, _PROACTIVENESS[os.tuning] if given is None else given
        )
