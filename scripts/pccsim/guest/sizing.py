"""The sums from which a guest's default memory is worked out."""

from pccsim.config.machine import MEMORY_STEP
from pccsim.config.settings import Config
from pccsim.inputs import workloads
from pccsim.support.units import GIB, MIB

UNKNOWN_PROGRAM = GIB
_KERNEL = 96 * MIB


def in_steps(config: Config, size: int) -> int:
    step = 4 * MEMORY_STEP * config.machine.sockets
    return -(-size // step) * step


def mapped(config: Config) -> int:
    """What the workloads are known or assumed to map."""
    stated = [w.memory or workloads.total([w], "memory") for w in config.workloads]
    return sum(filter(None, stated)) + UNKNOWN_PROGRAM * (None in stated)


def with_overhead(size: int) -> int:
    """Adds what Linux keeps about each page."""
    return size + size // 32


def with_kernel(config: Config, size: int) -> int:
    return with_overhead(size) + _KERNEL + 2 * MIB * config.machine.cores


def for_all_nodes(config: Config, node: int) -> int:
    debugging = (node // 4 + 256 * MIB) * config.kernel.debug
    return in_steps(config, (node + debugging) * config.machine.sockets)


def room(config: Config) -> int:
    """What one node surely has for the workloads, beside the kernel's own data."""
    node = (config.machine.memory or 0) // config.machine.sockets
    return node - node // 32 - _KERNEL


def parked_memory(config: Config) -> int:
    """Ample for a guest that only boots."""
    return GIB if config.kernel.debug else 256 * MIB


def least_memory(config: Config) -> int:
    """Below this the run is sure to fail; the guest finds out about closer cases."""
    dense = [w for w in config.workloads if w.name != "sparse" and not w.command]
    return (workloads.total(dense, "memory") or 0) * 3 // 4
