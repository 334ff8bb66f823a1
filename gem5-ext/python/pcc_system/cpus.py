"""Builds the CPU models, and the translation hardware that a core's models share."""

from typing import Any

from m5.objects import X86O3CPU, X86AtomicSimpleCPU, X86NonCachingSimpleCPU, X86TimingSimpleCPU
from pcc_objects import (
    PccDecoder,
    PccDumpUnit,
    PccISA,
    PccMMU,
    PccTlbArray,
    PccUnit,
    PccWalker,
)

Spec = dict[str, Any]
_MODELS = {
    "cacheless": X86NonCachingSimpleCPU,
    "atomic": X86AtomicSimpleCPU,
    "timing": X86TimingSimpleCPU,
    "o3": X86O3CPU,
}


def make_isa(machine: Spec) -> Any:
    return PccISA().take({"machine": machine})


def make_cpu(model: str, machine: Spec, core: int, walker: PccWalker | None) -> Any:
    """With no walker, the CPU keeps gem5's own MMU and decoder."""
    cpu = _MODELS[model](cpu_id=core)
    if walker is not None:
        cpu.mmu, cpu.isa = PccMMU(walker=walker), [make_isa(machine)]
    cpu.createThreads()
    if walker is not None:
        cpu.decoder = [PccDecoder(isa=cpu.isa[0], ignore_m5ops=True)]
    return cpu


def add_translation(system: Any, cores: list[Any], spec: Spec) -> None:
    """Gives each core its walker, dump unit and PCC, with the run's settings."""
    machine, shared = spec["machine"], spec["pcc"]["shared"]
    system.pccsim.take(spec)
    for owner in [system] if shared else cores:
        owner.pcc = PccUnit().take(spec)
    for number, core in enumerate(cores):
        core.dump_unit = PccDumpUnit(pcc=system.pcc if shared else core.pcc).take(spec)
        core.walker = PccWalker(
            core_id=number,
            node=machine["node_of_core"][number],
            dump_unit=core.dump_unit,
            tlbs=[PccTlbArray().take(array) for array in machine["tlb"].values()],
            check_hits=spec["gem5"]["check_hits"],
        ).take(spec)
