"""Adds pccsim's MMU, PCC and guest to your own full-system script.

    import pccsim_gem5
    pccsim_gem5.attach(board)

`pccsim run --gem5-script FILE` makes this importable and says which run it is for. Under plain
gem5, put this folder on sys.path and give `spec`, the gem5.json of any run.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import m5.objects
from m5.objects import DerivedClockDomain, SrcClockDomain, SubSystem
from m5.util import fatal

_ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(_ROOT / "gem5-ext" / "python"))

import pcc_loader  # noqa: E402
import pcc_versions  # noqa: E402
from pcc_objects import PccDecoder, PccMMU, PccPlatform, PccPortMux  # noqa: E402
from pcc_system import board as our_board  # noqa: E402
from pcc_system import cpus as our_cpus  # noqa: E402

Spec = dict[str, Any]

pcc_versions.allow_library_without_ruby()


def _core_clock(system: Any, cpu: Any) -> Any:
    """gem5's fs.py gives the cores a clock of their own, and a board gives them the system's."""
    return cpu.clk_domain if isinstance(cpu.clk_domain, SrcClockDomain) else system.clk_domain


def _check(system: Any, cpus: Sequence[Any], spec: Spec) -> None:
    """The guest's boot tables describe the run's machine, so the script must build the same."""
    machine = spec["machine"]
    memories = (o for o in system.descendants() if isinstance(o, m5.objects.AbstractMemory))
    timed = any(not isinstance(cpu, m5.objects.BaseAtomicSimpleCPU) for cpu in cpus)
    found = {
        "machine.cores": (len({int(cpu.cpu_id) for cpu in cpus}), machine["cores"]),
        "machine.sockets": (1, machine["sockets"]),
        "machine.memory": (sum(memory.range.size() for memory in memories), machine["memory"]),
        "machine.core.mhz": (
            round(1e-6 / _core_clock(system, cpus[0]).clock[0].value),
            machine["core"]["mhz"],
        ),
        "cpu": ("timing" if timed else "atomic", spec["cpu"].replace("o3", "timing")),
    }
    wrong = [f"--set {name}={ours}" for name, (ours, stated) in found.items() if ours != stated]
    if wrong:
        fatal(f"the script builds another machine than the run's; add {' '.join(wrong)}")


def _share_cache(core: SubSystem, cpu: Any) -> None:
    """Connects the walker and the dump unit to the cache that the CPU's loads go to."""
    cache_port = cpu.dcache_port.peer
    if cache_port.name == "in_ports":
        # This is a Ruby sequencer. It refuses a locked line, so behind a shared port a walk
        # could block the very store that would unlock it.
        core.walker.port = core.dump_unit.port = cache_port.simobj.in_ports
        return
    core.mux = PccPortMux()
    cpu.dcache_port.peer = cache_port.peer = None
    core.mux.mem_side = cache_port
    for port in (cpu.dcache_port, core.walker.port, core.dump_unit.port):
        core.mux.cpu_side = port


def _wire(system: Any, cpu: Any, spec: Spec) -> None:
    number = int(cpu.cpu_id)
    if not 0 <= number < len(system.pcc_core):
        fatal("number the CPUs from 0 with cpu_id, and give switched-out ones the same numbers")
    core, old = system.pcc_core[number], cpu.mmu
    for part in core.descendants():
        if isinstance(part, m5.objects.ClockedObject):
            part.clk_domain = _core_clock(system, cpu)
    mmu = PccMMU(walker=core.walker)
    # gem5's own walkers stay where the script connected them, and are never used.
    for name in ("itb", "dtb"):
        walker = getattr(old, name).walker
        walker.clear_parent(getattr(old, name))
        getattr(mmu, name).walker = walker
    cpu.mmu, cpu.isa = mmu, [our_cpus.make_isa(spec["machine"])]
    # The script has the simulation loop, so a program's m5 ops are its to handle.
    cpu.decoder = [PccDecoder(isa=cpu.isa[0])]
    if not cpu.switched_out:
        _share_cache(core, cpu)


def _give_guest(system: Any, cpus: Sequence[Any], spec: Spec, folder: Path) -> None:
    _check(system, cpus, spec)
    blobs = {str(folder / name): address for name, address in spec["blobs"].items()}
    system.workload = our_board.make_workload({**spec, "blobs": blobs})
    system.pccsim.folder = str(folder / "guest")
    system.pcc_apic_clock = SrcClockDomain(
        clock=f"{spec['apic_khz']}kHz", voltage_domain=system.clk_domain.voltage_domain
    )
    for cpu in cpus:
        for apic in cpu.interrupts:
            apic.clk_domain = DerivedClockDomain(clk_domain=system.pcc_apic_clock)
    system.exit_on_work_items = False


def attach(
    system: Any,
    cpus: Sequence[Any] = (),
    *,
    spec: str | None = None,
    guest: bool = True,
    exit_at_roi: bool = False,
) -> list[SubSystem]:
    """Returns a SubSystem for each core, whose pcc, walker and dump_unit take any parameter.

    `system` is a standard-library board, or else a System whose `cpus` are connected already.
    With `guest` off, the script keeps its own kernel and workload. With `exit_at_roi`, the
    simulation exits once as "workbegin", where the region of interest starts.
    """
    named = spec or os.environ.get("PCCSIM_SPEC")
    if not named:
        fatal("run this with `pccsim run --gem5-script`, or give attach() a run's gem5.json")
    path = Path(str(named)).resolve()
    settings = json.loads(path.read_text())
    pcc_loader.load(settings["module"])
    library = not cpus
    if library:
        processor = system.get_processor()
        cores = getattr(processor, "_all_cores", processor.get_cores)()
        cpus = [core.get_simobject() for core in cores]
        system._set_fullsystem(True)

    system.pccsim = PccPlatform(
        report_file=str(path.parent / "engine.json"), exit_at_roi=exit_at_roi
    )
    if settings["profile"]["walks"]:
        system.pccsim.walk_profile = str(path.parent / "walks.csv")
    if settings["profile"]["sources"]:
        system.pccsim.source_profile = str(path.parent / "sources.json")
    system.pcc_core = [SubSystem() for cpu in cpus if not cpu.switched_out]
    our_cpus.add_translation(system, system.pcc_core, settings)

    def finish() -> None:
        if guest:
            _give_guest(system, cpus, settings, path.parent)
        for cpu in cpus:
            _wire(system, cpu, settings)
        our_board.apply_params(system, settings)

    if library:
        # A board connects its parts only as the simulator starts.
        connect = system._pre_instantiate

        def connect_and_finish(*arguments: Any, **named: Any) -> Any:
            root = connect(*arguments, **named)
            finish()
            return root

        system._pre_instantiate = connect_and_finish
    else:
        finish()
    return list(system.pcc_core)
