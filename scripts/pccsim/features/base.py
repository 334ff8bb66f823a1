"""What a feature can add to a run, and the setup through which shared code asks all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pccsim.config import policies
from pccsim.config.policy_files import Policy
from pccsim.config.settings import Config
from pccsim.config.topology import Topology
from pccsim.config.tracker import Storage
from pccsim.guest import sizing
from pccsim.guest.programs import Program
from pccsim.guest.report import Readings
from pccsim.guest.script import Job
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError
from pccsim.support.units import format_size

Figures = dict[str, Any]
"""Metrics by their names."""
Unread = Iterable[tuple[tuple[str, ...], str]]
"""The starts of the names of settings that a run does not read, each lot with its reason."""
F = TypeVar("F", bound="Feature")


@dataclass(frozen=True)
class Needs:
    """What the workloads need when they have only 4KB pages."""

    footprint: int = 0
    demand: int = 0
    """For a user's program: the most memory that it took, with its files and page tables."""
    accesses: int = 0
    """For a user's program: the accesses that the busiest core made."""
    instructions: int = 0
    """For a user's program: the length of its region of interest."""
    age: Callable[[Config], Path] | None = None
    """Ages a guest with other settings, and returns its folder. It is None in a dry run."""


class Feature:
    """One feature in one run. A subclass overrides what it needs, and FEATURES lists it."""

    SETTINGS: ClassVar[type[Config]] = Config
    """Config, with the feature's settings added."""
    METRICS: ClassVar[type[metrics.Metrics]] = metrics.Metrics
    """Metrics, with the feature's added."""

    # These four have the starts of settings' names.
    RESET: ClassVar[tuple[str, ...]] = ()
    """A run that only measures the workloads' footprint or length has these at their defaults."""
    POLICY_ONLY: ClassVar[tuple[str, ...]] = ()
    """Base and ideal ignore these."""
    OPTIONAL: ClassVar[tuple[str, ...]] = ()
    """A run's baseline has these at their defaults, unless the user pairs it with a like one."""
    PRESSURE: ClassVar[tuple[str, ...]] = ()
    """A run's baseline may have any values of these."""
    FILES: ClassVar[dict[str, str]] = {}
    """What messages call each of its files. A baseline has the same file, or none."""

    def __init__(self, setup: "Setup") -> None:
        self.setup, self.config = setup, setup.config

    @property
    def policy(self) -> Policy:
        return self.setup.policy

    def implied(self) -> dict[str, object]:
        """The settings that it changes."""
        return {}

    def check(self) -> None:
        """Refuses settings that cannot work together."""

    def unread(self) -> Unread:
        """Its settings that have no effect in this run, so that a user who gives one is warned."""
        return ()

    def uses_seed(self) -> bool:
        return False

    def node_memory(self, mapped: int, usual: int) -> int:
        """The default memory of a node, for workloads that map so many bytes."""
        return usual

    def most_memory(self, usual: int) -> int:
        """The largest guest that may be tried, if a smaller one is too small."""
        return usual

    def least_interval(self) -> int:
        """The fewest accesses that may be chosen as pcc.interval, to suit a short program."""
        return 0

    def memory_advice(self) -> str:
        """Ends the advice to a guest that ran out of memory."""
        return ""

    def topology(self, usual: Topology) -> Topology:
        """The nodes as the guest is shown them."""
        return usual

    def memory_nodes(self, usual: list[int]) -> list[int]:
        """The nodes that the workloads may take memory from."""
        return usual

    def hardware(self) -> dict[str, Any]:
        """Its tables in the description that the C++ model reads."""
        return {}

    def arrays(self) -> list[Storage]:
        """The tables that it looks in on each L2 TLB miss, for the estimates of area and energy."""
        return []

    def files(self) -> dict[str, Path]:
        """Files that are not the job's, and whose hashes belong in the provenance."""
        return {}

    def boot_options(self) -> list[str]:
        """Words for Linux's command line."""
        return []

    def needs_footprint(self) -> bool:
        """Whether add_steps() needs a base run's figures."""
        return False

    def loads_on_qemu(self) -> bool:
        """Whether QEMU must prepare the guest, for either engine."""
        return False

    def add_steps(self, job: Job, needs: Needs) -> None:
        """What it adds to job.load runs before the workloads start."""

    def tunables(self) -> dict[str, int | None]:
        """The driver's files to write when the policy starts. None leaves one as it is."""
        return {}

    def environment(self, program: Program) -> dict[str, str]:
        """Variables to add to a workload's environment."""
        return {}

    def abilities(self) -> list[str]:
        """The needs in model/counters.def that it meets."""
        return []

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        """Its metrics. `found` has the shared ones."""
        return {}

    def warnings(self, seen: Readings, totals: Any) -> Iterable[Caveat]:
        """Raises an error if the figures are wrong, and not just in need of a warning."""
        return ()

    def caption(self) -> list[str]:
        """What a table's caption says of it."""
        return []


class Setup:
    """A run's settings, with its policy and its features. Each is worked out once."""

    FEATURES: ClassVar[tuple[type[Feature], ...]] = ()

    def __init__(self, config: Config) -> None:
        self.config = config
        self.features = [kind(self) for kind in self.FEATURES]

    def __getitem__(self, kind: type[F]) -> F:
        return next(feature for feature in self.features if isinstance(feature, kind))

    @cached_property
    def policy(self) -> Policy:
        return policies.of(self.config)

    @cached_property
    def topology(self) -> Topology:
        topology = Topology.of(self.config.machine)
        for feature in self.features:
            topology = feature.topology(topology)
        return topology

    @cached_property
    def memory_nodes(self) -> list[int]:
        """The nodes that the workloads may take memory from."""
        usual = self.config.os.mem_bind or range(self.topology.guest_nodes)
        nodes = sorted({node for each in self.config.workloads for node in each.nodes or usual})
        for feature in self.features:
            nodes = feature.memory_nodes(nodes)
        return nodes

    @property
    def ignored(self) -> str:
        """Why a setting of another policy had no effect."""
        return f"{policies.label(self.config.policy)} does not use it"

    @property
    def without_reservations(self) -> dict[str, object]:
        """The setting that turns reservations off, if they are only the policy's default."""
        optional = self.policy.reserves and "base" in self.policy.faults.split()
        return {"os.fault": "base"} if optional and not self.config.os.fault else {}

    @property
    def loads_on_qemu(self) -> bool:
        return any(feature.loads_on_qemu() for feature in self.features)

    def memory(self, measured: int = 0) -> int:
        """The default of machine.memory, in which each node can hold all the workloads.

        Only 1GB pages make it depend on the policy, so that other policies share checkpoints.
        `measured` is what a base run took, if one has been made.
        """
        mapped = max(sizing.mapped(self.config), measured)
        node = sizing.with_kernel(self.config, mapped)
        for feature in self.features:
            node = feature.node_memory(mapped, node)
        return sizing.for_all_nodes(self.config, node)

    def too_little_memory(self, cause: str) -> PccsimError:
        fix = f"raise machine.memory from {format_size(self.config.machine.memory or 0)}"
        fix += "".join(feature.memory_advice() for feature in self.features)
        return PccsimError(f"too little guest memory: {cause}; {fix}", "out-of-memory")
