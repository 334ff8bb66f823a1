"""Samples the region of interest (ROI) within one gem5 run.

The atomic CPU runs most of it, and the detailed CPU runs short windows. TLBs, caches, the PCC and
the kernel stay live throughout. Each kind of work is cut into periods, and each period holds one
window at a seeded random place, so a loop in the program cannot keep step with the windows.
"""

import json
import random
from collections import Counter
from pathlib import Path
from typing import Any

from pcc_system.meter import POLL_CYCLES, WORK, Code, Counts, Meter
from pcc_system.simulation import Simulation

Spec = dict[str, Any]
# Once sample.policy_ops have been timed, one window in so many of the policy's is.
_POLICY_SPARSENESS = 10


class Track:
    """The windows of one kind of work."""

    def __init__(self, work: str, spec: Spec) -> None:
        self.work, self._settings = work, spec["sample"]
        self._random = random.Random(f"{spec['seed']} {work}")
        self.period = range(0)
        self.start = 0
        self.meter: Meter | None = None

    def _period_length(self, timed_policy_ops: int) -> int:
        settings = self._settings
        if self.work == "instructions":
            return int(settings["period"])
        if self.work.startswith(("policy", "scan")):
            sparse = timed_policy_ops >= settings["policy_ops"]
            return int(settings["window"] * (_POLICY_SPARSENESS if sparse else 1))
        # How much of it there will be is not known, so the first periods are short.
        return int(min(max(self.period.stop // 4, 2 * settings["window"]), settings["period"]))

    def next_period(self, timed_policy_ops: int) -> None:
        first, window = self.period.stop, self._settings["window"]
        self.period = range(first, first + self._period_length(timed_policy_ops))
        self.start = self._random.randint(first, self.period.stop - window)


class Sampler:
    def __init__(self, simulation: Simulation, spec: Spec) -> None:
        self._simulation, self._settings = simulation, spec["sample"]
        self._tracks = [Track(work, spec) for work in WORK]
        self._done: Counts = Counter()
        self._code = Code()
        self._timed_policy_ops = 0
        self._windows: list[Spec] = []
        for track in self._tracks:
            track.next_period(0)
        simulation.platform.recordWakeups("wakeups")

    def _close(self, track: Track) -> None:
        assert track.meter
        counts, period = track.meter.counts, track.period
        self._timed_policy_ops += counts["policy_ops"] + counts["scan_ops"]
        place = {"start": track.start, "period": [period.start, period.stop]}
        self._windows.append(track.meter.result() | place)
        track.meter = None
        track.next_period(self._timed_policy_ops)

    def _advance(self, track: Track) -> None:
        """Ends or starts the track's window if it is time to, and sets its next stop."""
        if track.meter and track.meter.full:
            self._close(track)
        done, warmup = self._done[track.work], self._settings["warmup"]
        # Work that has never run needs no warm-up yet.
        left = max(track.start - warmup, 1) - done
        if not track.meter and left <= 0:
            # A window that follows another at once finds the pipeline warm.
            warmup = max(track.start - done, 0) if self._simulation.detailed else warmup
            track.meter = Meter(self._simulation, track.work, warmup, self._settings["window"])
        left = track.meter.until_next() if track.meter else left
        self._simulation.platform.stopAfterWork(track.work, left)

    def run(self) -> str:
        """Returns the event that ended this part of the ROI. The next continues the schedule."""
        simulation, event = self._simulation, "time"
        meters: list[Meter] = []
        self._done = Counter(simulation.platform.measured())
        while event in ("time", "instructions"):
            for track in self._tracks:
                self._advance(track)
            meters = [track.meter for track in self._tracks if track.meter]
            simulation.switch(detailed=not all(meter.paused for meter in meters))
            for meter in meters:
                meter.resume()
            self._code.add(simulation.platform.takeCode())
            before = simulation.counters()
            event = simulation.next_event(POLL_CYCLES * simulation.detailed)
            passed = simulation.since(before)
            self._done = Counter(simulation.platform.measured())
            self._code.add(code := simulation.platform.takeCode())
            for meter in meters:
                meter.note(passed, code, polled=event == "time")
        for meter in meters:
            meter.pause()
        for work in WORK:
            simulation.platform.stopAfterWork(work, 0)
        return str(event)

    def save(self) -> None:
        """Writes windows.json and code.json, from which pccsim estimates the ROI's timing."""
        for track in self._tracks:
            if track.meter:
                self._close(track)
        Path("windows.json").write_text(json.dumps(self._windows))
        Path("code.json").write_text(json.dumps(self._code.rows()))
