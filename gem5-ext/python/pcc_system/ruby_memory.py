"""Builds Ruby's MESI_Two_Level caches, as gem5's standard library does, in place of memory.py's.

    core: CPU, walker, dump unit -> sequencer -> L1s -> shared L2 -> directory -> DRAM

The L1s and the shared L2 have the sizes of the machine's L1s and L3, and Ruby's own latencies.
"""

from types import SimpleNamespace
from typing import Any

from gem5.components.cachehierarchies.ruby.mesi_two_level_cache_hierarchy import (
    MESITwoLevelCacheHierarchy,
)
from gem5.isas import ISA
from m5.objects import LRURP, SubSystem, System

from pcc_system import memory

Spec = dict[str, Any]


def _as_library_core(core: SubSystem) -> SimpleNamespace:
    def connect_walker_ports(first: Any, second: Any) -> None:
        core.walker.port, core.dump_unit.port = first, second

    return SimpleNamespace(
        connect_icache=lambda port: setattr(core.cpu, "icache_port", port),
        connect_dcache=lambda port: setattr(core.cpu, "dcache_port", port),
        connect_walker_ports=connect_walker_ports,
        # The local APIC is on the bus already.
        connect_interrupt=lambda *_: None,
        requires_send_evicts=lambda: True,
    )


def _as_library_board(system: System, socket: SubSystem) -> SimpleNamespace:
    """What the library's hierarchy asks of a board. Only devices are left on the system's bus."""
    processor = SimpleNamespace(
        get_cores=lambda: [_as_library_core(core) for core in socket.core], get_isa=lambda: ISA.X86
    )
    return SimpleNamespace(
        processor=processor,
        get_processor=lambda: processor,
        get_cache_line_size=lambda: int(system.cache_line_size),
        get_clock_domain=lambda: system.clk_domain,
        has_io_bus=lambda: True,
        get_io_bus=lambda: system.membus,
        has_dma_ports=lambda: False,
        get_mem_ports=lambda: [(channel.dram.range, channel.port) for channel in socket.channel],
        connect_system_port=lambda port: setattr(system, "system_port", port),
    )


def add(system: System, socket: SubSystem, spans: list[Any], machine: Spec) -> None:
    memory.add_channels(socket, spans, machine)
    l1i, l1d, shared = (machine["cache"][name] for name in ("l1i", "l1d", "l3"))
    shapes = (part for cache in (l1i, l1d, shared) for part in (f"{cache['size']}B", cache["ways"]))
    socket.caches = MESITwoLevelCacheHierarchy(*shapes, num_l2_banks=1)
    socket.caches.incorporate_cache(_as_library_board(system, socket))
    ruby = socket.caches.ruby_system
    caches = [cache for l1 in ruby.l1_controllers for cache in (l1.L1Icache, l1.L1Dcache)]
    for cache in (*caches, ruby.l2_controllers[0].L2cache):
        # Ruby's default takes only a power of two of ways.
        cache.replacement_policy = LRURP()
        # The library of v24.1 gives an L1 the line's size here, which puts every line in one set.
        cache.start_index_bit = int(system.cache_line_size).bit_length() - 1
