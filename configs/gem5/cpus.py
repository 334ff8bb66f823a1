"""CPU models, and the translation hardware that a core's models share."""

from typing import Any

from m5.objects import X86O3CPU, X86AtomicSimpleCPU, X86NonCachingSimpleCPU, X86TimingSimpleCPU
from pcc_objects import PccDumpUnit, PccISA, PccMMU, PccTlbArray, PccUnit, PccWalker

Spec = dict[str, Any]
_MODELS = {
    "cacheless": X86NonCachingSimpleCPU,
    "atomic": X86AtomicSimpleCPU,
    "timing": X86TimingSimpleCPU,
    "o3": X86O3CPU,
}
_SIGNATURE = 0x00000F51


def make_isa(machine: Spec, core: int) -> PccISA:
    """Plain x86-64 with 1GB pages. gem5 lacks parts of the SSE3 and SSSE3 that it claims."""
    # Each list is EAX, EBX, EDX, ECX.
    return PccISA(
        FamilyModelStepping=[_SIGNATURE, core << 24 | 0x800, 0x078BFBFD, 0],
        FamilyModelSteppingBrandFeatures=[_SIGNATURE, 0, 0x2D93FBFD, 1],
        APMInfo=[0, 0, 0, 0],
        LongModeAddressSize=[0x3028, 0, 0, machine["cores"] // machine["sockets"] - 1],
    )


def _size_pipeline(cpu: X86O3CPU, core: Spec) -> None:
    for stage in ("fetch", "decode", "rename", "dispatch", "commit"):
        setattr(cpu, f"{stage}Width", core["width"])
    cpu.issueWidth = cpu.wbWidth = min(2 * core["width"], 12)
    cpu.numROBEntries = core["rob"]
    cpu.numIQEntries = core["issue_queue"]
    cpu.LQEntries = core["load_queue"]
    cpu.SQEntries = core["store_queue"]
    # Enough that registers never limit the window before the reorder buffer does.
    cpu.numPhysIntRegs = cpu.numPhysFloatRegs = core["rob"] + 128
    cpu.numPhysCCRegs = 5 * core["rob"] + 128


def make_cpu(model: str, machine: Spec, core: int, walker: PccWalker | None) -> Any:
    """With no walker, the CPU keeps gem5's own MMU."""
    cpu = _MODELS[model](cpu_id=core)
    if walker is not None:
        cpu.mmu, cpu.isa = PccMMU(walker=walker), [make_isa(machine, core)]
    if model == "o3":
        _size_pipeline(cpu, machine["core"])
    cpu.createThreads()
    return cpu


def make_pcc(pcc: Spec) -> PccUnit:
    return PccUnit(
        entries=pcc["entries"],
        assoc=pcc["ways"],
        giant_entries=pcc["giant_entries"],
        giant_assoc=pcc["giant_ways"],
        counter_bits=pcc["counter_bits"],
        replacement=pcc["replacement"],
        cold_filter=pcc["cold_filter"],
        tracker=pcc.get("tracker", ""),
        tracker_settings=pcc.get("tracker_settings", []),
    )


def make_dump_unit(pcc: Spec, unit: PccUnit) -> PccDumpUnit:
    return PccDumpUnit(
        pcc=unit,
        interval=pcc["interval"],
        time_clock=pcc["clock"] == "time",
        dump_when_full=pcc["dump_when_full"],
    )


def make_walker(spec: Spec, core: int, dump_unit: PccDumpUnit) -> PccWalker:
    machine = spec["machine"]
    caches = [machine["walk_cache"][level] for level in ("pde", "pdpte", "pml4e")]
    return PccWalker(
        core_id=core,
        dump_unit=dump_unit,
        tlbs=[
            PccTlbArray(
                level=tlb["level"],
                entries=tlb["entries"],
                assoc=tlb["ways"],
                xor_index=tlb["xor_index"],
                page_sizes=tlb["sizes"],
                serves=tlb["serves"],
            )
            for tlb in machine["tlb"].values()
        ],
        l2_latency=machine["walker"]["l2_latency"],
        walkers=machine["walker"]["count"],
        walk_cache_entries=[cache["entries"] for cache in caches],
        walk_cache_assoc=[cache["ways"] for cache in caches],
        train_on_wrong_path=spec["pcc"]["train_on_wrong_path"],
        check_hits=spec["gem5"]["check_hits"],
    )
