"""Builds the system: sockets of cores and memory, and the few PC devices that Linux needs."""

from typing import Any

from m5.objects import (
    BadAddr,
    Bridge,
    DerivedClockDomain,
    IOXBar,
    Pc,
    SrcClockDomain,
    SubSystem,
    System,
    VoltageDomain,
    X86E820Entry,
    X86FsLinux,
)
from m5.params import NULL, AddrRange
from m5.SimObject import SimObjectCliWrapper
from m5.util import fatal
from pcc_objects import PccPlatform

from pcc_system import cpus, memory, pipeline

Spec = dict[str, Any]

# gem5 maps I/O ports, local APICs and PCI configuration at these physical addresses.
_PORTS = 0x8000000000000000
_APICS = 0xA000000000000000
_APIC_BYTES = 0x1000
_M5OPS = 0xFFFF0000


def cores_of(system: System) -> list[SubSystem]:
    return [core for socket in system.socket for core in socket.core]


def uses_ruby(spec: Spec) -> bool:
    return bool(spec["gem5"].get("caches") == "ruby")


def _starts_cacheless(spec: Spec) -> bool:
    """Ruby's caches take no atomic accesses."""
    return spec["cpu"] == "atomic" or uses_ruby(spec)


def make_workload(spec: Spec) -> X86FsLinux:
    workload = X86FsLinux(
        object_file=spec["kernel"],
        command_line=spec["command_line"],
        extras=list(spec["blobs"]),
        extras_addrs=list(spec["blobs"].values()),
        # The ACPI tables are among the blobs, since gem5's have no SRAT or SLIT.
        acpi_description_table_pointer=NULL,
        remote_gdb_port=spec.get("gdb") or 0,
        wait_for_remote_gdb=bool(spec.get("gdb")),
    )
    workload.e820_table.entries = [
        X86E820Entry(addr=start, size=f"{size}B", range_type=kind)
        for start, size, kind in spec["e820"]
    ]
    return workload


def _add_devices(system: System, cores: int) -> None:
    system.iobus = IOXBar()
    system.pc = Pc()
    system.pc.attachIO(system.iobus)
    system.bridge = Bridge(
        delay="50ns",
        ranges=[AddrRange(0xC0000000, _M5OPS), AddrRange(_PORTS, _APICS - 1)],
        cpu_side_port=system.membus.mem_side_ports,
        mem_side_port=system.iobus.cpu_side_ports,
    )
    system.apic_bridge = Bridge(
        delay="50ns",
        ranges=[AddrRange(_APICS, size=cores * _APIC_BYTES)],
        cpu_side_port=system.iobus.mem_side_ports,
        mem_side_port=system.membus.cpu_side_ports,
    )
    # A wrong path on O3 can ask for any address.
    system.nowhere = BadAddr(pio=system.membus.default)


def apply_params(system: System, spec: Spec) -> None:
    """Runs each gem5.params assignment as gem5's --param would, naming the system `system`."""
    for assignment in spec["gem5"].get("params", []):
        try:
            exec(assignment, {"system": SimObjectCliWrapper([system])})
        except Exception as error:
            fatal("gem5.params: %s: %s", assignment, error)


def _add_cpus(system: System, core: SubSystem, number: int, spec: Spec) -> None:
    stock = spec.get("stock_mmu", False)
    first = "cacheless" if _starts_cacheless(spec) else "atomic"
    core.cpu = cpus.make_cpu(first, spec["machine"], number, None if stock else core.walker)
    if stock:
        core.cpu.mmu.connectWalkerPorts(system.membus.cpu_side_ports, system.membus.cpu_side_ports)
    core.cpu.createInterruptController()
    core.cpu.interrupts[0].clk_domain = DerivedClockDomain(clk_domain=system.apic_clock)
    core.cpu.connectUncachedPorts(system.membus.cpu_side_ports, system.membus.mem_side_ports)
    if spec["cpu"] != "atomic":
        core.detailed = cpus.make_cpu(spec["cpu"], spec["machine"], number, core.walker)
        core.detailed.switched_out = True
    if spec["cpu"] == "o3":
        pipeline.add(core, spec["machine"])
        if spec["sample"]["enabled"]:
            # The atomic CPU then trains the predictor between windows.
            core.cpu.branchPred = core.detailed.branchPred
    if spec.get("gdb"):
        # gem5's stub checks each address with gem5's own walker.
        for cpu in [core.cpu] if spec["cpu"] == "atomic" else [core.cpu, core.detailed]:
            cpu.mmu.dtb.walker.port = system.membus.cpu_side_ports


def build(spec: Spec) -> System:
    """Every core starts on the atomic CPU; `detailed` is the model to switch to."""
    machine = spec["machine"]
    system = System(
        mem_mode="atomic_noncaching" if _starts_cacheless(spec) else "atomic",
        mem_ranges=[
            AddrRange(at, size=size) for node in spec["nodes"] for at, size in node["spans"]
        ],
        m5ops_base=_M5OPS,
        workload=make_workload(spec),
    )
    system.voltage = VoltageDomain()
    system.clk_domain = SrcClockDomain(
        clock=f"{machine['core']['mhz']}MHz", voltage_domain=system.voltage
    )
    system.apic_clock = SrcClockDomain(
        clock=f"{spec['apic_khz']}kHz", voltage_domain=system.voltage
    )
    profiled = spec.get("profile", {}).get("walks") and not spec.get("windows")
    system.pccsim = PccPlatform(folder="guest", walk_profile="walks.csv" if profiled else "")
    if spec.get("profile", {}).get("sources") and not spec.get("windows"):
        system.pccsim.source_profile = "sources.json"
    system.membus = memory.make_membus(machine)
    _add_devices(system, machine["cores"])
    if spec.get("terminal") or spec.get("gdb"):
        # With listeners on, it would otherwise open a TCP port.
        system.pc.com_1.device.port = spec["terminal"] or spec["gdb"] + "-console"

    system.socket = [SubSystem() for _ in spec["nodes"]]
    for socket, node in zip(system.socket, spec["nodes"], strict=True):
        socket.core = [SubSystem() for _ in node["cores"]]
    cpus.add_translation(system, cores_of(system), spec)
    for number, core in enumerate(cores_of(system)):
        _add_cpus(system, core, number, spec)
    system.pccsim.profile_code = spec["sample"]["enabled"]
    if spec["cpu"] == "o3":
        system.pccsim.predictors = [core.detailed.branchPred for core in cores_of(system)]
    return system


def add_memory(system: System, spec: Spec) -> None:
    """Call it once the system has its Root, since node links name sockets by their paths."""
    if uses_ruby(spec):
        # A gem5 without Ruby cannot import it.
        from pcc_system import ruby_memory

        ruby_memory.add(system, system.socket[0], spec["nodes"][0]["spans"], spec["machine"])
        return
    system.system_port = system.membus.cpu_side_ports
    for socket, node in zip(system.socket, spec["nodes"], strict=True):
        spans = node["spans"]
        if spec["cpu"] == "atomic":
            memory.add_plain_memory(socket, spans, system.membus)
        else:
            memory.add_caches(socket, spec["machine"], system.membus)
            memory.add_dram(socket, spans, spec["machine"], system.membus)
    if spec["cpu"] != "atomic":
        caches = spec["machine"]["cache"]
        private = caches["l1d"]["size"] + caches["l2"]["size"]
        system.pccsim.private_lines = private // int(system.cache_line_size)
        system.pccsim.l1i_caches = [core.l1i for core in cores_of(system)]
        system.pccsim.l3_caches = [socket.l3 for socket in system.socket for _ in socket.core]
        if len(system.socket) == 1:
            system.pccsim.l3_filter = system.membus.snoop_filter
