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


def disturb(spec):
    simulation = run.start(spec)
    if not spec["disturb"]:
        return finish(simulation)
    while simulation.next_event() != "measure-start":
        pass
    for step in range(60):
        simulation.switch(detailed=step % 2 == 1)
        m5.simulate(5_000_000 + 7919 * step)
    run.checkpoint(spec, "region")
    m5.stats.dump()
    simulation.switch(detailed=False)
    return finish(simulation)


if __name__ == "__m5_main__":
    run.main(disturb)
