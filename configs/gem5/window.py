"""Times one window, from a snapshot that QEMU took shortly before it.

    gem5.opt configs/gem5/window.py SPEC.json

The snapshot has filled the caches. Before a window of user instructions, the atomic CPU then warms
the TLBs. The detailed CPU warms its own pipeline.
"""

import m5
import run
from m5.util import fatal
from meter import POLL_CYCLES, Counts, Meter, all_work
from simulation import Simulation

# The guest runs some thousands of instructions to resume from a snapshot, which must not be timed.
_RESUMING = 4000
# A window waits for its work to come back for at most so many times its length.
_PATIENCE = 20


class Resumed:
    """The guest from its snapshot on, with the gaps in the region of interest left out."""

    def __init__(self, simulation: Simulation, window: run.Spec) -> None:
        self._simulation, self._window = simulation, window
        self.work_done = 0
        self.ended = False
        self.meter: Meter | None = None

    def _skip_gap(self) -> None:
        simulation = self._simulation
        if self.meter:
            self.meter.pause()
        self.ended = simulation.platform.parts() >= self._window["parts"]
        if not self.ended:
            simulation.switch(detailed=False)
            while (event := simulation.next_event()) not in ("measure-start", "done", "panic"):
                pass
            self.ended = event != "measure-start"

    def step(self, most: int, *, detailed: bool) -> Counts:
        """Runs for a poll's time, or until `most` of the window's kind of work is done."""
        simulation = self._simulation
        before = simulation.counters()
        simulation.switch(detailed=detailed)
        simulation.platform.stopAfterWork(self._window["work"], most)
        event = simulation.next_event(POLL_CYCLES)
        passed = simulation.since(before)
        self.work_done += all_work(passed)
        if self.meter:
            self.meter.note(passed, polled=event == "time")
        if event == "measure-stop":
            self._skip_gap()
        self.ended |= event in ("done", "panic")
        return passed


def _warm_tlbs(guest: Resumed, left: int, spec: run.Spec) -> None:
    """Runs `left` user instructions, unless the kernel's work among them would take too long."""
    most = 3 * spec["sample"]["tlb_warmup"]
    while not guest.ended and (
        guest.work_done < _RESUMING or (left > 0 and guest.work_done < most)
    ):
        left -= guest.step(left if left > 0 else _RESUMING, detailed=False)["instructions"]


def time_window(spec: run.Spec) -> run.Spec:
    simulation, window = run.start(spec), spec["window"]
    if not (so_far := simulation.platform.measured()):
        fatal("the snapshot was taken outside the region of interest")
    guest, warmup = Resumed(simulation, window), window["warmup"]
    if window["work"] == "instructions":
        _warm_tlbs(guest, window["start"] - warmup - so_far["instructions"], spec)
    else:
        # gem5 cannot switch CPUs within a string instruction, so these start on the detailed one.
        warmup += _RESUMING
    guest.meter = meter = Meter(simulation, window["work"], warmup, window["length"])
    most = guest.work_done + warmup + _PATIENCE * window["length"]
    while not (guest.ended or meter.full or guest.work_done > most):
        was_warm = meter.warm
        guest.step(meter.until_next(), detailed=not meter.paused)
        if not was_warm:
            m5.stats.reset()
    m5.stats.dump()
    return {"status": "timed", "window": meter.result()}


if __name__ == "__m5_main__":
    run.main(time_window)
