"""Parts of a distribution's kernel that add to the cost of faults and walks. All start off."""

from pccsim.config import policies, settings
from pccsim.config.values import BOOT, LOAD, setting
from pccsim.features.base import Feature, Needs, Unread
from pccsim.features.fragmentation import Fragmentation
from pccsim.features.giant_pages import GiantPages
from pccsim.features.page_tables import PageTables
from pccsim.guest.script import Job, write
from pccsim.support.errors import PccsimError

_CGROUPS = "/sys/fs/cgroup"


class Os(settings.Os):
    page_table_isolation: bool = setting(BOOT, False)
    """Give user mode page tables of its own, as Linux does on processors with the Meltdown flaw."""
    memory_cgroup: bool = setting(BOOT, False)
    """Charge the workloads' pages to a memory cgroup that has no limit, as systemd does."""
    numa_balancing: bool = setting(LOAD, False)
    """Turn on Linux's automatic NUMA balancing, which moves pages towards the threads that use
    them. It leaves memory that has a memory policy alone."""


class Settings(settings.Config):
    os: Os = Os()


class KernelOptions(Feature):
    SETTINGS = Settings
    config: Settings

    def implied(self) -> dict[str, object]:
        return self.setup.without_reservations if self.config.os.memory_cgroup else {}

    def check(self) -> None:
        os, setup, policy = self.config.os, self.setup, self.policy
        label, tables = policies.label(self.config.policy), setup[PageTables]
        giant = {f"the 1GB pages of {label}": setup[GiantPages].active}
        # A reservation's frames, a gigabyte's and a reused object never pass Linux's charging.
        uncharged = giant | {
            f"the reservations of {label}": policy.reserves or policy.hooks_faults,
            "os.prudence": setup[Fragmentation].config.os.prudence,
        }
        unisolated = {
            # A root would have two pages, and a copy has one.
            f"os.page_tables={tables.config.os.page_tables}": tables.places_tables,
            # The guest can spin in its kernel there, for a reason that is not known.
            "cpu=o3 on several cores": self.config.cpu == "o3" and self.config.machine.cores > 1,
        }
        clashes = {
            "os.memory_cgroup": (os.memory_cgroup, uncharged),
            # Each scan would demote every 1GB page.
            "os.numa_balancing": (os.numa_balancing and setup.topology.guest_nodes > 1, giant),
            "os.page_table_isolation": (os.page_table_isolation, unisolated),
        }
        for name, (is_on, others) in clashes.items():
            if is_on and (other := next(filter(others.get, others), None)):
                raise PccsimError(f"{name} cannot work with {other}; leave one out")

    def unread(self) -> Unread:
        if self.setup.topology.guest_nodes == 1:
            yield ("os.numa_balancing",), "the guest sees one node"

    def boot_options(self) -> list[str]:
        os = self.config.os
        options = ["pccsim.pti"] * os.page_table_isolation
        return options + ["cgroup_disable=memory"] * (not os.memory_cgroup)

    def add_steps(self, job: Job, needs: Needs) -> None:
        if self.config.os.numa_balancing and self.setup.topology.guest_nodes > 1:
            job.load.append(write("/proc/sys/kernel/numa_balancing", 1))
        if self.config.os.memory_cgroup:
            # Init joins the cgroup, and so the workloads start in it.
            job.load += [
                ["mount", "cgroup2", _CGROUPS],
                write(f"{_CGROUPS}/cgroup.subtree_control", "+memory"),
                ["mkdir", f"{_CGROUPS}/workloads"],
                write(f"{_CGROUPS}/workloads/cgroup.procs", 0),
            ]
