"""Samples the region of interest (ROI) within one gem5 run.

The atomic CPU runs most of it, and the detailed CPU runs short windows and the policy's rounds.
TLBs, caches, the PCC and the kernel stay live throughout. Each period holds one window at a
seeded random place, so a loop in the program cannot keep step with the windows.
"""

import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

import estimate
from estimate import Counts, policy_ops
from m5.util import fatal
from simulation import Simulation

Spec = dict[str, Any]
_DETAILED_SHARE = 0.1


class Sampler:
    def __init__(self, simulation: Simulation, spec: Spec) -> None:
        self._simulation, self._settings = simulation, spec["sample"]
        self._phases = self._schedule(random.Random(spec["seed"]))
        self._last: Counter[str] = Counter()
        self._phase, self._left = "skip", 0
        self._in_round = self._round_in_detail = False
        self._windows: list[Counts] = []
        self._rounds: list[Counts] = []
        self._outside: Counts = Counter()
        self._policy_ops = 0

    def _schedule(self, rng: random.Random) -> Iterator[tuple[str, int]]:
        warmup, window = self._settings["warmup"], self._settings["window"]
        slack, left_over = self._settings["period"] - warmup - window, 0
        while True:
            before = rng.randint(1, slack)
            yield "skip", left_over + before
            yield "warmup", warmup
            yield "window", window
            left_over = slack - before

    def _record_counts(self) -> None:
        """Adds what was counted since the last call to the current window or round."""
        passed = self._simulation.since(self._last)
        self._last.update(passed)
        self._left -= passed["instructions"]
        self._policy_ops += policy_ops(passed)
        if not self._in_round:
            self._outside.update(passed)
            if self._phase == "window":
                self._windows[-1].update(passed)
        elif self._round_in_detail:
            self._rounds[-1].update(passed)

    def _next_phase(self) -> None:
        self._phase, self._left = next(self._phases)
        self._simulation.platform.stopAfter(self._left)
        if self._phase == "window":
            self._windows.append(Counter())

    def _start_round(self) -> None:
        timed = sum(map(policy_ops, self._rounds))
        wanted = max(self._settings["policy_ops"], _DETAILED_SHARE * self._policy_ops)
        self._in_round, self._round_in_detail = True, timed < wanted
        if self._round_in_detail:
            self._rounds.append(Counter())

    def run(self) -> str:
        """Returns the event that ended this part of the ROI. The next continues the schedule."""
        simulation = self._simulation
        simulation.platform.watchPolicy(True)
        self._last, self._in_round = simulation.counters(), False
        if self._left > 0:
            simulation.platform.stopAfter(self._left)
        else:
            self._next_phase()
        while True:
            simulation.switch(
                detailed=self._round_in_detail if self._in_round else self._phase != "skip"
            )
            event = simulation.next_event()
            self._record_counts()
            if event == "instructions":
                self._next_phase()
            elif event == "policy-start":
                self._start_round()
            elif event == "policy-stop":
                self._in_round = False
            else:
                simulation.platform.watchPolicy(False)
                simulation.platform.stopAfter(0)
                return event

    def results(self) -> Spec:
        windows = [window for window in self._windows if window["instructions"]]
        if len(windows) < estimate.FEWEST_WINDOWS:
            fatal(
                f"the region of interest held {len(windows)} windows, and an estimate needs "
                f"{estimate.FEWEST_WINDOWS}; lower sample.period, or run without --sample"
            )
        timing, half_width = estimate.estimate(
            windows, self._outside, self._rounds, self._policy_ops, len(self._simulation.cores)
        )
        sampling = {
            "cycles_ci95": half_width,
            "period": self._settings["period"],
            "windows": len(windows),
            "window_instructions": sum(window["instructions"] for window in windows),
            "window_kernel_ops": sum(window["kernel_ops"] for window in windows),
            "window_walks": sum(window["walks"] for window in windows),
            "window_wrong_path_walks": sum(window["wrong_path_walks"] for window in windows),
            "policy_ops": self._policy_ops,
            "policy_ops_in_detail": sum(map(policy_ops, self._rounds)),
        }
        return {"timing": timing, "sampling": sampling}
