"""The guest's cores, NUMA nodes and physical memory map, which are the same on both engines."""

from dataclasses import dataclass
from typing import NamedTuple

from pccsim.config.machine import Machine
from pccsim.support.units import GIB

HOLE_START, HOLE_END = 3 * GIB, 4 * GIB


class Span(NamedTuple):
    node: int
    start: int
    size: int


@dataclass(frozen=True)
class Topology:
    cores: int
    sockets: int
    memory: int
    distance: int
    """The ACPI distance between nodes, on a scale where a node is 10 from itself."""

    @classmethod
    def of(cls, machine: Machine) -> "Topology":
        assert machine.memory is not None
        # Linux ignores a table in which a remote node is as near as the local one.
        distance = max(round(10 * machine.dram.remote_ratio), 11) if machine.sockets > 1 else 10
        return cls(machine.cores, machine.sockets, machine.memory, distance)

    def socket_of(self, core: int) -> int:
        return core * self.sockets // self.cores

    def spans(self) -> list[Span]:
        """Each node's equal share of memory, in two parts if it crosses the hole at 3GiB."""
        share = self.memory // self.sockets
        spans = []
        for node in range(self.sockets):
            start, end = node * share, (node + 1) * share
            if start < HOLE_START:
                spans.append(Span(node, start, min(end, HOLE_START) - start))
            if end > HOLE_START:
                above = max(start, HOLE_START)
                spans.append(Span(node, above + HOLE_END - HOLE_START, end - above))
        return spans
