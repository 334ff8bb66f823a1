"""Runs a built system from one event to the next, reads its counters and switches its CPUs."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import m5
from m5.util import fatal

from pcc_system import board

Spec = dict[str, Any]

# The ticks to simulate between checks of the host's clock, by whether the CPU is detailed.
_TICKS_PER_STEP = {False: 500_000_000, True: 50_000_000}
_KERNEL = ("kernel_instructions", "policy_instructions", "scan_instructions")
_NEXT_STAGE = {"booted": "load", "measure-start": "region", "measure-stop": "finish"}


class Simulation:
    def __init__(self, system: Any, spec: Spec, stage: str) -> None:
        self.system, self.platform = system, system.pccsim
        self.cores = board.cores_of(system)
        self.detailed = False
        self.sampler: Any = None
        """Kept here so that it lasts from one part of the region of interest to the next."""
        self._ruby = board.uses_ruby(spec)
        self._links = [link for socket in system.socket for link in getattr(socket, "link", [])]
        self._ticks_per_cycle = system.clk_domain.clock[0].getValue()
        self._stage = stage
        self._pending: list[str] = []
        self._started = False
        self._report_progress()

    def _report_progress(self) -> None:
        self._reported = time.monotonic()
        counters = self.platform.counters()
        kernel = sum(counters[name] for name in _KERNEL)
        with Path("progress").open("a") as progress:
            progress.write(f"{self._stage} {counters['instructions']} {kernel} {self._reported}\n")

    def next_event(self, cycles: int = 0) -> str:
        """Simulates until PccPlatform has an event, or returns "time" after so many cycles."""
        self._pending += self.platform.takeEvents()
        while not self._pending:
            self._started = True
            ticks = cycles * self._ticks_per_cycle
            cause = m5.simulate(ticks or _TICKS_PER_STEP[self.detailed]).getCause()
            if cause not in ("pccsim", "simulate() limit reached"):
                fatal(f"the simulation ended early: {cause}")
            self._pending += self.platform.takeEvents()
            if time.monotonic() - self._reported > 1:
                self._report_progress()
            if cycles and not self._pending:
                return "time"
        event = self._pending.pop(0)
        if event in _NEXT_STAGE:
            self._stage = _NEXT_STAGE[event]
            self._report_progress()
        return event

    def switch(self, *, detailed: bool) -> None:
        """Ruby cannot write its caches back, so under it the detailed CPU runs on to the end."""
        if detailed != self.detailed and (detailed or not self._ruby):
            if not self._started:
                # gem5 starts its objects when it first simulates, which O3 fails after a switch.
                m5.simulate(0)
                self._started = True
            pairs = [(core.cpu, core.detailed) for core in self.cores]
            order = 1 if detailed else -1
            m5.switchCpus(self.system, [pair[::order] for pair in pairs], verbose=False)
            self.detailed = detailed

    def counters(self) -> Counter[str]:
        """The model's counters over all cores, memory traffic, and elapsed `cycles`."""
        counters = Counter(self.platform.counters())
        counters["cycles"] = m5.curTick() // self._ticks_per_cycle
        for link in self._links:
            counters.update(link.traffic())
        return counters

    def since(self, earlier: Counter[str]) -> Counter[str]:
        counters = self.counters()
        counters.subtract(earlier)
        return counters
