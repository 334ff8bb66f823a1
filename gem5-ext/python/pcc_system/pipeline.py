"""Gives the O3 CPU the pipeline of the machine's core. docs/core.md describes the result."""

from math import log2
from typing import Any

import pcc_versions
from m5.objects import TAGE, FUDesc, FUPool, OpDesc, SubSystem
from pcc_objects import PccPipeline

Spec = dict[str, Any]

_MOST_WIDTH = 12  # compiled into gem5
# What a misprediction costs on O3 by itself. `pccsim validate --only operations` checks it.
_OWN_REDIRECT_CYCLES = 8
_HISTORY_TABLES = 6
# A move between the halves of a YMM register, or to a general register. It is assumed.
_CROSS_LANE_CYCLES = 3
# The fill buffers that non-temporal stores can use, each for a line of eight.
_MOST_COMBINED_LINES = 24


def store_entries(machine: Spec) -> int:
    """O3 keeps a non-temporal store in its queue for as long as it is in a fill buffer."""
    lines = min(machine["cache"]["l1d"]["mshrs"], _MOST_COMBINED_LINES)
    return int(machine["core"]["store_queue"] + 8 * lines)


def _unit(count: int, latencies: dict[str, int], *, pipelined: bool = True) -> FUDesc:
    """Each key of `latencies` lists gem5's classes of micro-op that take so long."""
    operations = [
        OpDesc(opClass=name, opLat=cycles, pipelined=pipelined)
        for names, cycles in latencies.items()
        for name in names.split()
    ]
    return FUDesc(count=count, opList=operations)


def _units(ports: Spec, latency: Spec) -> FUPool:
    """gem5-ext/x86/microop.hh says which classes stand for others."""
    adding = {
        "SimdFloatAdd SimdFloatCmp FloatAdd FloatCmp": latency["float_add"],
        "SimdFloatCvt": latency["convert"],
    }
    multiplying = {
        "SimdFloatMult SimdFloatAlu SimdMult FloatMult": latency["float_multiply"],
        "SimdFloatMultAcc": latency["multiply_add"],
    }
    dividing = {
        "SimdFloatMisc": latency["divide_single"],
        "SimdFloatDiv FloatDiv": latency["divide_double"],
        "SimdFloatSqrt FloatSqrt": latency["root_double"],
    }
    integer_dividing = {"IntDiv": latency["divide32"], "SimdDiv": latency["divide64"]}
    simple = "SimdAdd SimdAlu SimdCmp SimdShift FloatCvt FloatMisc"
    return FUPool(
        FUList=[
            _unit(ports["integer"], {"IntAlu": 1}),
            _unit(ports["multiply"], {"IntMult": latency["multiply"]}),
            _unit(ports["load"], {"MemRead FloatMemRead": 1}),
            _unit(ports["store"], {"MemWrite FloatMemWrite": 1}),
            _unit(ports["vector"], {simple: 1}),
            _unit(ports["shuffle"], {"SimdMisc": 1, "SimdCvt": _CROSS_LANE_CYCLES}),
            _unit(ports["float_add"], adding),
            _unit(ports["float_multiply"], multiplying),
            _unit(latency["overlapped_divisions"], dividing, pipelined=False),
            _unit(latency["overlapped_divisions"], integer_dividing, pipelined=False),
        ]
    )


def _predictor(branches: Spec) -> TAGE:
    # gem5's default drops the low bits of an address, which x86 uses.
    predictor = TAGE(instShiftAmt=0)
    table_bits = round(log2(branches["entries"] / _HISTORY_TABLES))
    predictor.tage.nHistoryTables = _HISTORY_TABLES
    predictor.tage.maxHist = branches["history"]
    predictor.tage.logTagTableSizes = [13] + [table_bits] * _HISTORY_TABLES
    predictor.tage.tagTableTagWidths = [0] + [11] * _HISTORY_TABLES
    # gem5's buffer has one way, so it gets more entries to have about as few conflicts.
    predictor.btb.numEntries = 4 << round(log2(branches["targets"]))
    predictor.ras.numEntries = branches["return_stack"]
    predictor.indirectBranchPred.instShiftAmt = 0
    return predictor


def _make_room(cpu: Any, machine: Spec) -> None:
    """PccPipeline sets the limits, so the CPU's own must not be met first."""
    core = machine["core"]
    cpu.fetchWidth = cpu.issueWidth = cpu.wbWidth = _MOST_WIDTH
    for stage in ("decode", "rename", "dispatch", "commit"):
        setattr(cpu, f"{stage}Width", min(2 * core["width"], _MOST_WIDTH))
    # A slot has up to four micro-ops, and those of a wrong path stay until they are the oldest.
    cpu.numROBEntries = cpu.squashWidth = micro_ops = 4 * core["rob"]
    pcc_versions.size_issue_queue(cpu, micro_ops)
    cpu.LQEntries = core["load_queue"]
    cpu.SQEntries = store_entries(machine)
    cpu.numPhysIntRegs = cpu.numPhysCCRegs = 3 * core["rob"] + 128
    # A YMM register is four of these.
    cpu.numPhysFloatRegs = 4 * core["rob"] + 128
    # The loads that wait for one line all finish in one cycle, and spill into the next ones.
    cpu.forwardComSize = 10


def add(core: SubSystem, machine: Spec) -> None:
    """`core.detailed` is the O3 CPU."""
    cpu, own = core.detailed, machine["core"]
    _make_room(cpu, machine)
    cpu.fuPool = _units(machine["ports"], machine["latency"])
    cpu.branchPred = _predictor(machine["branches"])
    # PccPipeline predicts overlaps, so gem5's store sets must forget each one at once.
    cpu.store_set_clear_period, cpu.SSITSize, cpu.LFSTSize = 0, "1", 1
    cpu.LSQDepCheckShift = 0
    same = "width rob issue_queue store_queue divide64_slots stos_bytes movs_bytes load_counters"
    core.pipeline = PccPipeline(
        cpu=cpu,
        store_ports=machine["ports"]["store"],
        redirect_cycles=machine["branches"]["mispredict_cycles"] - _OWN_REDIRECT_CYCLES,
        **{name: own[name] for name in same.split()},
    )
