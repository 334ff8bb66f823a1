"""Builds the caches and DRAM, spreading the machine's load-to-use times over gem5's parts.

    core: CPU, walker, dump unit -> L1s -> L2 -> socket's L3 -> membus -> node link -> DRAM

Not modelled: a line that another socket's cache supplies pays no remote latency.
"""

from typing import Any

from m5.objects import (
    Cache,
    L2XBar,
    RangeAddrMapper,
    SimpleMemory,
    SnoopFilter,
    SubSystem,
    SystemXBar,
)
from m5.params import AddrRange
from pcc_objects import (
    PccFillBuffers,
    PccHashedDram,
    PccL1Cache,
    PccLinePrefetcher,
    PccMemCtrl,
    PccNodeLink,
    PccOuterCache,
    PccPortMux,
)

from pcc_system import pipeline

Spec = dict[str, Any]

# Cycles of a load's latency that the O3 pipeline, and not the L1, accounts for.
_PIPELINE = 1
# What a miss adds on its way through gem5's caches and crossbars, in cycles.
_TO_L2 = 3
_TO_L3 = 3
_CHANNEL_BIT = 8
# The time of a burst on DDR4-2400, with which the machine's controller_ns was worked out.
_BURST_NS = 3.332


def _snoop_filter(machine: Spec) -> SnoopFilter:
    """Makes a filter that can track every line of every cache."""
    sizes = sum(cache["size"] for cache in machine["cache"].values())
    return SnoopFilter(lookup_latency=0, max_capacity=f"{2 * sizes * machine['cores']}B")


def _cache(shape: Spec, cycles: int, kind: type = PccOuterCache, **more: object) -> Cache:
    cache = kind(
        size=f"{shape['size']}B",
        assoc=shape["ways"],
        tag_latency=cycles,
        data_latency=cycles,
        response_latency=1,
        mshrs=shape["mshrs"],
        tgts_per_mshr=20,
        write_buffers=shape["mshrs"],
        **more,
    )
    if shape["prefetch"]:
        cache.prefetcher = PccLinePrefetcher(degree=shape["prefetch_lines"])
    return cache


def make_membus(machine: Spec) -> SystemXBar:
    return SystemXBar(width=64, snoop_filter=_snoop_filter(machine))


def _crossbar(machine: Spec) -> L2XBar:
    return L2XBar(width=64, snoop_filter=_snoop_filter(machine))


def add_caches(socket: SubSystem, machine: Spec, membus: SystemXBar) -> None:
    shapes = machine["cache"]
    l1, l2, l3 = (shapes[name]["latency"] for name in ("l1d", "l2", "l3"))
    waiting = shapes["l1d"]["mshrs"] + machine["core"]["load_queue"]
    waiting += pipeline.store_entries(machine)
    victim = shapes["l3"]["victim"]
    beyond_ns = machine["dram"]["latency_ns"] - l3 * 1000 / machine["core"]["mhz"]
    socket.bus = _crossbar(machine)
    socket.l3 = _cache(
        shapes["l3"],
        l3 - l2 - _TO_L3,
        clusivity="mostly_excl" if victim else "mostly_incl",
        ownership_latency=f"{beyond_ns:.3f}ns",
    )
    socket.l3.cpu_side = socket.bus.mem_side_ports
    socket.l3.mem_side = membus.cpu_side_ports
    for core in socket.core:
        core.l1i = _cache(
            shapes["l1i"], shapes["l1i"]["latency"] - _PIPELINE, Cache, is_read_only=True
        )
        core.l1d = _cache({**shapes["l1d"], "mshrs": waiting}, l1 - _PIPELINE, PccL1Cache)
        if shapes["l1d"]["prefetch"]:
            core.l1d.prefetcher.on_write = False
        if hasattr(core, "pipeline"):
            core.pipeline.cache = core.l1d
        core.fill_buffers = PccFillBuffers(entries=shapes["l1d"]["mshrs"])
        core.l2 = _cache(shapes["l2"], l2 - l1 - _TO_L2, writeback_clean=victim)
        core.mux = PccPortMux()
        core.bus = _crossbar(machine)
        core.cpu.icache_port = core.l1i.cpu_side
        for port in (core.cpu.dcache_port, core.walker.port, core.dump_unit.port):
            core.mux.cpu_side = port
        core.mux.mem_side = core.l1d.cpu_side
        core.l1d.mem_side = core.fill_buffers.cpu_side
        core.l1i.mem_side = core.fill_buffers.mem_side = core.bus.cpu_side_ports
        core.l2.cpu_side = core.bus.mem_side_ports
        core.l2.mem_side = socket.bus.cpu_side_ports


def _range(start: int, size: int, channel: int, channels: int) -> AddrRange:
    masks = [1 << _CHANNEL_BIT + bit for bit in range(channels.bit_length() - 1)]
    return AddrRange(start, size=size, masks=masks, intlvMatch=channel)


def _whole(spans: list[Any], channel: int = 0, channels: int = 1) -> AddrRange:
    """A node that crosses the hole at 3GiB has two spans, which must share its channels."""
    (first, _), (last, size) = spans[0], spans[-1]
    return _range(first, last + size - first, channel, channels)


def _without_hole(memory: Any, spans: list[Any], channel: int = 0, channels: int = 1) -> Any:
    """Returns a port of `memory` that leaves the addresses between the spans to the devices."""
    if len(spans) == 1:
        return memory.port
    ranges = [_range(start, size, channel, channels) for start, size in spans]
    memory.spans = RangeAddrMapper(
        original_ranges=ranges, remapped_ranges=ranges, mem_side_port=memory.port
    )
    return memory.spans.cpu_side_port


def _dram(kind: str, burst_ns: float, **more: object) -> PccHashedDram:
    """Only the rate of bursts and the banks follow the type. Its other timings stay DDR4's."""
    dram = PccHashedDram(
        tCK=f"{burst_ns / 4:.3f}ns",
        tBURST=f"{burst_ns:.3f}ns",
        tRRD=f"{burst_ns:.3f}ns",
        tXAW=f"{4 * burst_ns:.3f}ns",
        tCCD_L=f"{max(burst_ns, 5):.3f}ns",
        tRRD_L=f"{max(burst_ns, 4.9):.3f}ns",
        **more,
    )
    if kind.startswith("DDR5"):
        dram.bank_groups_per_rank, dram.banks_per_rank = 8, 32
    return dram


def add_channels(socket: SubSystem, spans: list[Any], machine: Spec) -> None:
    """gem5 interleaves only over a power of two, so 6 channels become 8 that are slower."""
    dram = machine["dram"]
    channels = 1 << (dram["channels"] - 1).bit_length()
    burst_ns = 8000 / int(dram["type"].partition("-")[2]) * channels / dram["channels"]
    rest = max(dram["controller_ns"] + _BURST_NS - burst_ns, 0)
    socket.channel = [
        PccMemCtrl(
            dram=_dram(dram["type"], burst_ns, range=_whole(spans, index, channels)),
            static_frontend_latency=f"{rest / 2:.3f}ns",
            static_backend_latency=f"{rest / 2:.3f}ns",
        )
        for index in range(channels)
    ]


def add_dram(socket: SubSystem, spans: list[Any], machine: Spec, membus: SystemXBar) -> None:
    dram = machine["dram"]
    remote_ns = (dram["remote_ratio"] - 1) * dram["latency_ns"]
    add_channels(socket, spans, machine)
    socket.link = [
        PccNodeLink(local_objects=[socket.path()], remote_latency=f"{remote_ns:.3f}ns")
        for _ in socket.channel
    ]
    for index, link in enumerate(socket.link):
        link.cpu_side_port = membus.mem_side_ports
        link.mem_side_port = _without_hole(socket.channel[index], spans, index, len(socket.link))


def add_plain_memory(socket: SubSystem, spans: list[Any], membus: SystemXBar) -> None:
    """For the atomic CPU alone, which has no use for caches."""
    socket.memory = [SimpleMemory(range=_whole(spans))]
    membus.mem_side_ports = _without_hole(socket.memory[0], spans)
    for core in socket.core:
        for port in (core.cpu.icache_port, core.cpu.dcache_port):
            membus.cpu_side_ports = port
        core.walker.port = core.dump_unit.port = membus.cpu_side_ports
