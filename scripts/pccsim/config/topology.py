"""The guest's NUMA nodes, with their cores, memory and distances. Both engines are given these."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from pccsim.config.machine import Machine
from pccsim.support.units import GIB

HOLE_START, HOLE_END = 3 * GIB, 4 * GIB
_LOCAL = 10


class Span(NamedTuple):
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True)
class Node:
    cores: tuple[int, ...]
    spans: tuple[Span, ...]
    """Its physical memory."""
    distances: tuple[int, ...]
    """The ACPI distance to each node, on a scale where a node is 10 from itself."""


def _around_the_hole(start: int, end: int) -> tuple[Span, ...]:
    """The physical addresses of a range of memory, which has two parts if it crosses 3GiB."""
    above = max(start, HOLE_START)
    low = Span(start, min(end, HOLE_START) - start)
    high = Span(above + HOLE_END - HOLE_START, end - above)
    return tuple(span for span in (low, high) if span.size > 0)


@dataclass(frozen=True)
class Topology:
    nodes: tuple[Node, ...]
    reserved: tuple[Span, ...] = ()
    """Memory that the guest must leave alone. Those in a node's span lie together at its end."""
    flat: bool = False
    """Whether the guest takes all the nodes for one."""

    @classmethod
    def of(cls, machine: Machine) -> Self:
        """Each socket is a node, with an equal share of the memory."""
        assert machine.memory is not None
        sockets = machine.cores_by_socket
        share = machine.memory // len(sockets)
        # Linux ignores a table in which a remote node is as near as the local one.
        remote = max(round(_LOCAL * machine.dram.remote_ratio), _LOCAL + 1)
        nodes = (
            Node(
                cores=tuple(cores),
                spans=_around_the_hole(number * share, (number + 1) * share),
                distances=tuple(_LOCAL if other == cores else remote for other in sockets),
            )
            for number, cores in enumerate(sockets)
        )
        return cls(tuple(nodes))

    @property
    def node_of_core(self) -> list[int]:
        owners = {core: number for number, node in enumerate(self.nodes) for core in node.cores}
        return [owners[core] for core in sorted(owners)]

    @property
    def cores(self) -> int:
        return len(self.node_of_core)

    @property
    def spans(self) -> list[Span]:
        return [span for node in self.nodes for span in node.spans]

    @property
    def memory(self) -> int:
        return sum(span.size for span in self.spans)

    @property
    def guest_nodes(self) -> int:
        """How many nodes Linux sees."""
        return 1 if self.flat else len(self.nodes)
