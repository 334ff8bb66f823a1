"""Explicit huge pages: a pool that is reserved before the workloads start."""

from pccsim.features.base import Feature, Needs
from pccsim.guest import sizing
from pccsim.guest.programs import Program
from pccsim.guest.script import Job
from pccsim.inputs import workloads
from pccsim.support.units import GIB, HUGE_PAGE, KIB


class Hugetlb(Feature):
    @property
    def _page(self) -> int:
        """The size of the pages, or 0 if there are none."""
        return self.policy.explicit_pages * (GIB if self.policy.explicit_giant else HUGE_PAGE)

    def _pages(self) -> int:
        """How many to reserve: what shipped workloads map, or half of memory for any other."""
        config, page = self.config, self._page
        if workloads.total(config.workloads, "memory") is None:
            return (config.machine.memory or 2 * sizing.UNKNOWN_PROGRAM) // 2 // page
        # Several arrays can share a 1GB page, so the gaps between them take room too.
        mapped = [(workloads.total([w], "memory") or 0) + 5 * HUGE_PAGE for w in config.workloads]
        return sum(-(-size // page) for size in mapped)

    def pages_on_each_node(self) -> int:
        """A node has the whole pool if it has room, so that pages are local wherever work runs."""
        whole = self._pages()
        if workloads.total(self.config.workloads, "memory") is None:
            # The whole is then half of all memory, and so a node gives half of its own.
            return max(whole // self.setup.topology.guest_nodes, 1)
        share = -(-whole // len(self.setup.memory_nodes))
        return max(share, min(whole, sizing.room(self.config) // self._page))

    def node_memory(self, mapped: int, usual: int) -> int:
        # The first and last gigabytes hold the kernel's own data.
        return (self._pages() + 2) * GIB if self._page == GIB else usual

    def boot_options(self) -> list[str]:
        if self._page != GIB:
            return []
        return ["hugepagesz=1G", f"hugepages={self._pages() * len(self.setup.topology.nodes)}"]

    def add_steps(self, job: Job, needs: Needs) -> None:
        for node in self.setup.memory_nodes if self._page else ():
            pool = f"/sys/devices/system/node/node{node}/hugepages/hugepages-{self._page // KIB}kB"
            job.load.append(["reserve", f"{pool}/nr_hugepages", str(self.pages_on_each_node())])

    def environment(self, program: Program) -> dict[str, str]:
        if not self._page:
            return {}
        # Our own programs map their pages themselves, and malloc must not take one first.
        if program.ours:
            return {"PCCSIM_HUGETLB": str(self._page)}
        tunables = program.environment.get("GLIBC_TUNABLES"), f"glibc.malloc.hugetlb={self._page}"
        return {"GLIBC_TUNABLES": ":".join(filter(None, tunables))}
