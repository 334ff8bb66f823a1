"""Where page tables lie on a machine with several sockets, and what leaves them far from a core."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from pccsim.config import settings
from pccsim.config.values import LOAD, RUN, Count, OptionalCount, setting
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.guest.programs import Program
from pccsim.guest.report import Readings
from pccsim.guest.script import DRIVER, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport


class Os(settings.Os):
    data_node: OptionalCount = setting(LOAD, None, "node")
    """The node for a shipped workload's arrays. Its page tables stay where mem_bind says."""
    page_tables: Literal["first-touch", "interleave", "migrate", "replicate"] = setting(
        LOAD, "first-touch"
    )
    """Where page tables go: where Linux puts them, on each node in turn, after the threads and
    their data, or on every socket that the process runs on."""
    move_to: OptionalCount = setting(RUN, None, "node")
    """Move the first workload's threads to this node's cores, as a scheduler might."""
    move_after: Count = setting(RUN, 0, "instructions", (0, 1 << 60))
    """How far into the region of interest that happens. With 0, it is just before its start."""
    move_data: bool = setting(RUN, True)
    """Migrate the workload's pages when it moves. Linux leaves its page tables behind."""


class Settings(settings.Config):
    os: Os = Os()

    @model_validator(mode="after")
    def _names_its_nodes(self) -> Self:
        if self.os.data_node is not None and any(each.command for each in self.workloads):
            raise ValueError("os.data_node works only for the shipped workloads")
        self.check_nodes("os.data_node", [self.os.data_node or 0])
        self.check_nodes("os.move_to", [self.os.move_to or 0])
        return self


class Metrics(metrics.Metrics):
    table_bytes: int | None = optional("bytes")
    """Users' page tables and their copies, at the end of the ROI. `nodes` has each node's."""
    table_copies: int | None = optional("tables")
    """The copies of page tables among those."""
    table_copy_writes: int | None = optional("writes")
    """The entries that the kernel wrote to keep those copies in step."""


class PageTables(Feature):
    SETTINGS, METRICS = Settings, Metrics
    OPTIONAL = ("os.page_tables",)
    RESET = ("os.move_to",)
    config: Settings

    @property
    def places_tables(self) -> bool:
        return self.config.os.page_tables != "first-touch" and self.config.machine.sockets > 1

    def naming_nodes(self) -> dict[str, object]:
        """Its settings that need the guest to see the nodes, each with whether it is in use."""
        os = self.config.os
        return {
            "os.data_node": os.data_node is not None,
            "os.move_to": os.move_to is not None,
            f"os.page_tables={os.page_tables}": os.page_tables in ("interleave", "migrate"),
        }

    def unread(self) -> Unread:
        if self.config.machine.sockets == 1:
            yield ("os.data_node", "os.page_tables", "os.move_"), settings.ONE_SOCKET
        elif self.config.os.move_to is None:
            yield ("os.move_",), "os.move_to is not set"

    def memory_nodes(self, usual: list[int]) -> list[int]:
        return usual if self.config.os.data_node is None else [self.config.os.data_node]

    def add_steps(self, job: Job, needs: Needs) -> None:
        os = self.config.os
        if self.places_tables:
            job.load.append(write(DRIVER + "page_tables", os.page_tables))
        if os.move_to is not None:
            names = ("move_data", "move_after", "move_to")
            job.begin += [write(DRIVER + name, int(getattr(os, name))) for name in names]

    def environment(self, program: Program) -> dict[str, str]:
        node = self.config.os.data_node
        return {} if node is None else {"PCCSIM_DATA_NODE": str(node)}

    def abilities(self) -> list[str]:
        return ["sockets"] * (self.config.machine.sockets > 1)

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        copies = seen.end.driver_counters()
        return {
            **seen.growth(lambda each: {"table_copy_writes": each.driver("table_copy_writes")}),
            "table_bytes": sum(seen.end.pairs(DRIVER + "table_bytes").values()),
            "table_copies": copies["table_copies_made"] - copies["table_copies_freed"],
        }

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        if refused := seen.end.driver("stats/table_copies_refused"):
            yield Caveat(
                kind="table-copies-refused",
                message=f"A node had no memory for a copy of a page table, {refused:,} times. Its "
                "cores read those tables from another node.",
            )
        if self.config.os.move_to is not None and not seen.end.driver("stats/workload_moves"):
            yield Caveat(
                kind="no-move",
                message=f"The workload never moved to node {self.config.os.move_to}. Measuring may "
                "have ended before os.move_after.",
            )
