"""Times one window, from a snapshot that QEMU took shortly before it.

    gem5.opt configs/gem5/window.py SPEC.json

The snapshot has filled the caches. The atomic CPU then warms the TLBs, and the detailed one
warms its own pipeline.
"""

from collections import Counter, defaultdict

import m5
import run
from m5.util import fatal
from simulation import Simulation

_KERNEL_STEP = 2000  # cycles between checks of the kernel's instruction count
_COUNTERS_OF = {
    "kernel": ["kernel_instructions"],
    "policy": ["policy_instructions", "scan_instructions"],
}
# A kernel window gives up after this many user instructions for each that it wants.
_USER_INSTRUCTION_LIMIT = 2


class UserWindow:
    """Counts user code. It leaves out the policy's rounds, which have windows of their own."""

    def __init__(self, simulation: Simulation, parts: int) -> None:
        self._simulation, self._parts = simulation, parts
        self._in_round = False
        self.ended = False
        self.by: dict[str, defaultdict[int, Counter[str]]] = {}
        """The counts of each address space, and of each workload."""
        self.reset()

    def reset(self) -> None:
        self.by = {name: defaultdict(Counter) for name in ("spaces", "workloads")}

    def _step(self, counts: Counter[str]) -> str:
        platform = self._simulation.platform
        before = self._simulation.counters()
        earlier = {name: getattr(platform, name)() for name in self.by}
        event = self._simulation.next_event()
        if not self._in_round:
            counts.update(self._simulation.since(before))
            for name, table in self.by.items():
                for key, now in getattr(platform, name)().items():
                    table[key].update(now)
                    table[key].subtract(earlier[name].get(key, {}))
        return event

    def _reach_next_part(self) -> str:
        self._simulation.platform.stopAfter(0)
        self._simulation.switch(detailed=False)
        self._in_round = False
        while (event := self._simulation.next_event()) not in ("measure-start", "done", "panic"):
            pass
        return event

    def run_to(self, instructions: int, *, detailed: bool) -> Counter[str]:
        platform, counts = self._simulation.platform, Counter[str]()
        while not self.ended and (now := platform.measured()):
            if now["instructions"] >= instructions:
                break
            platform.stopAfter(instructions - now["instructions"])
            self._simulation.switch(detailed=detailed and not self._in_round)
            event = self._step(counts)
            if event == "measure-stop" and platform.parts() < self._parts:
                event = self._reach_next_part()
            if event in ("policy-start", "policy-stop"):
                self._in_round = event == "policy-start"
            else:
                self.ended = event not in ("instructions", "measure-start")
        return counts


def _user(simulation: Simulation, window: run.Spec) -> run.Spec:
    user = UserWindow(simulation, window.get("parts", 1))
    # The hand-off's own instructions must not be timed, even in the very first window.
    start = max(
        window["start"], simulation.platform.measured()["instructions"] + 2 * window["warmup"]
    )
    user.run_to(start - window["warmup"], detailed=False)
    user.run_to(start, detailed=True)
    m5.stats.reset()
    user.reset()
    counts = user.run_to(start + window["length"], detailed=True)
    # With several cores, a round can cover the window. Then time what follows the round.
    while not counts["instructions"] and not user.ended:
        start += window["length"]
        counts = user.run_to(start + window["length"], detailed=True)
    if not counts["instructions"]:
        fatal("the region of interest ended before the window began")
    ran = {name: {k: c for k, c in by.items() if c["instructions"]} for name, by in user.by.items()}
    return {**counts, **ran}


def _kernel(simulation: Simulation, window: run.Spec) -> Counter[str]:
    """Times kernel code. The window ends early if the round or burst does, and may be empty."""
    account, ended = window["account"], False

    def run_for(instructions: int, *, detailed: bool) -> Counter[str]:
        nonlocal ended
        simulation.switch(detailed=detailed)
        before = simulation.counters()
        counts = simulation.since(before)
        while not ended and sum(counts[name] for name in _COUNTERS_OF[account]) < instructions:
            ended = simulation.next_event(_KERNEL_STEP) != "time"
            counts = simulation.since(before)
            ended |= (
                account == "kernel"
                and counts["instructions"] > _USER_INSTRUCTION_LIMIT * window["length"]
            )
        return counts

    run_for(2 * window["warmup"], detailed=False)
    run_for(window["warmup"], detailed=True)
    m5.stats.reset()
    return run_for(window["length"], detailed=True)


def time_window(spec: run.Spec) -> run.Spec:
    simulation = run.start(spec)
    if not simulation.platform.measured():
        fatal("the snapshot was taken outside the region of interest")
    simulation.platform.watchPolicy(True)
    window = spec["window"]
    counts = (_user if window["account"] == "user" else _kernel)(simulation, window)
    m5.stats.dump()
    return {"status": "timed", "window": counts}


if __name__ == "__m5_main__":
    run.main(time_window)
