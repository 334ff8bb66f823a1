"""A gem5 script that switches CPUs, and checkpoints, while walks are in flight."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "configs/gem5"))

import json

import m5
import run


def finish(simulation):
    while (event := simulation.next_event()) not in ("done", "panic"):
        pass
    return {"status": event, "region": json.loads(simulation.platform.report())}


def run_into_a_walk(simulation):
    """Stops when a miss has been unanswered for longer than the L2 TLB takes."""
    before, waited = simulation.counters(), 0
    m5.simulate(1_000_000)
    for _ in range(5000):
        m5.simulate(313)
        since = simulation.since(before)
        unanswered = since["l1_misses"] - since["l2_hits"] - since["walks"] - since["merged_misses"]
        waited = waited + 1 if unanswered > 0 else 0
        if waited == 10:
            return


def disturb(spec):
    simulation = run.start(spec)
    if not spec["disturb"]:
        return finish(simulation)
    while simulation.next_event() != "measure-start":
        pass
    for _ in range(12):
        simulation.switch(detailed=False)
        m5.simulate(10_000_000)
        simulation.switch(detailed=True)
        run_into_a_walk(simulation)
    run.checkpoint(simulation, spec, "region")
    m5.stats.dump()
    return finish(simulation)


if __name__ == "__m5_main__":
    run.main(disturb)
