"""Times some windows, each from a snapshot that QEMU took shortly before it.

    gem5.opt configs/gem5/window.py SPEC.json

Building the system takes longer than a window does, so it is done once, and each window runs in a
fork of this process. Each adds a line to windows.jsonl.

The snapshot has filled the caches. Before a window of user instructions, the atomic CPU then warms
the TLBs. The detailed CPU warms its own pipeline.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import m5
import run
from m5.util import fatal
from pcc_system.meter import POLL_CYCLES, Counts, Meter, all_work
from pcc_system.simulation import Simulation

# The guest runs some thousands of instructions to resume from a snapshot, which must not be timed.
_RESUMING = 4000
# A window waits for its work to come back for at most so many times its length.
_PATIENCE = 20


def _refuse_end(event: str) -> None:
    if event in ("done", "panic"):
        fatal("the guest panicked or ended, which it did not do on QEMU; see console.log")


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
            while (event := simulation.next_event()) != "measure-start":
                _refuse_end(event)

    def step(self, most: int, *, detailed: bool) -> Counts:
        """Runs for a poll's time, or until `most` of the window's kind of work is done."""
        simulation = self._simulation
        simulation.switch(detailed=detailed)
        if self.meter:
            self.meter.resume()
        before = simulation.counters()
        simulation.platform.stopAfterWork(self._window["work"], most)
        event = simulation.next_event(POLL_CYCLES)
        passed = simulation.since(before)
        self.work_done += all_work(passed)
        if self.meter:
            self.meter.note(passed, polled=event == "time")
        if event == "measure-stop":
            self._skip_gap()
        _refuse_end(event)
        return passed


def _warm_tlbs(guest: Resumed, left: int) -> None:
    """Runs `left` user instructions on the atomic CPU."""
    while not guest.ended and (left > 0 or guest.work_done < _RESUMING):
        left -= guest.step(left if left > 0 else _RESUMING, detailed=False)["instructions"]


def time_window(simulation: Simulation, window: run.Spec) -> run.Spec:
    if not (so_far := simulation.platform.measured()):
        fatal("the snapshot was taken outside the region of interest")
    guest, warmup = Resumed(simulation, window), window["warmup"]
    if window["work"] == "instructions":
        _warm_tlbs(guest, window["start"] - warmup - so_far["instructions"])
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
    return meter.result()


def time_windows(spec: run.Spec) -> run.Spec:
    system, _ = run.instantiate(spec)
    for window in spec["windows"]:
        # The guest finds its output files as they were when the snapshot was taken.
        shutil.rmtree("guest/out")
        Path(window["files"]).rename("guest/out")
        sys.stdout.flush()
        if not (child := os.fork()):
            system.pccsim.takeOverGuest(window["snapshot"])
            result = time_window(Simulation(system, spec, "region"), window)
            with Path("windows.jsonl").open("a") as results:
                results.write(json.dumps(result) + "\n")
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            fatal(f"the window's process ended with status {status}")
    return {"status": "timed"}


if __name__ == "__m5_main__":
    run.main(time_windows)
