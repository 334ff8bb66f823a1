"""Times the start of a program on gem5's own O3 CPU, with none of pccsim, for the benchmark.

    gem5.opt configs/gem5/stock.py INSTRUCTIONS PROGRAM [ARGUMENT ...]

It emulates the system calls, which is gem5's fastest way to get cycles. So it has no kernel, and no
huge pages. It prints the instructions that it ran, and the CPU seconds that they took.
"""

import sys
import time

import m5
from m5 import objects


def _cache(size: str, latency: int) -> objects.Cache:
    latencies = {f"{name}_latency": latency for name in ("tag", "data", "response")}
    return objects.Cache(size=size, assoc=8, mshrs=16, tgts_per_mshr=20, **latencies)


def main(instructions: int, command: list[str]) -> None:
    clock = objects.SrcClockDomain(clock="3GHz", voltage_domain=objects.VoltageDomain())
    system = objects.System(clk_domain=clock, mem_mode="timing", mem_ranges=["2GiB"])
    system.membus = bus = objects.SystemXBar()
    system.system_port = bus.cpu_side_ports
    system.memory = objects.MemCtrl(dram=objects.DDR4_2400_16x4(range=system.mem_ranges[0]))
    system.memory.port = bus.mem_side_ports
    system.cpu = cpu = objects.X86O3CPU(max_insts_any_thread=instructions)
    cpu.addTwoLevelCacheHierarchy(_cache("32KiB", 2), _cache("32KiB", 2), _cache("256KiB", 10))
    cpu.createInterruptController()
    cpu.connectBus(bus)
    system.workload = objects.SEWorkload.init_compatible(command[0])
    cpu.workload = objects.Process(cmd=command)
    cpu.createThreads()
    objects.Root(full_system=False, system=system)
    m5.instantiate()
    begun = time.process_time()
    m5.simulate()
    print(f"ran {cpu.totalInsts()} {time.process_time() - begun}")


if __name__ == "__m5_main__":
    main(int(sys.argv[1]), sys.argv[2:])
