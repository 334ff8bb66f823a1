"""Runs one pccsim job under gem5.

    gem5.opt configs/gem5/run.py SPEC.json

Every gem5 run of pccsim leaves its spec in its folder, as gem5.json. The spec's relative
paths, the guest's files, and engine.json with the outcome all belong to the spec's folder.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "gem5-ext" / "python"))

import board
import m5
import pcc_loader
from m5.objects import Root
from m5.util import fatal
from sampling import Sampler
from simulation import Simulation

Spec = dict[str, Any]
_NOTE = "pccsim.json"


def _stage_after_restore(spec: Spec) -> str:
    """Refuses a checkpoint of another machine, which gem5 would restore in part."""
    note = Path(spec["restore"]) / _NOTE
    if not note.exists():
        fatal(f"{spec['restore']} is not a checkpoint that pccsim took")
    saved = json.loads(note.read_text())
    for name, value in spec["identity"].items():
        if saved["identity"].get(name) != value:
            was = saved["identity"].get(name)
            fatal(f"the checkpoint was taken with {name} {was}, and this run has {value}")
    return str(saved["stage"])


def checkpoint(simulation: Simulation, spec: Spec, stage: str) -> None:
    """`stage` is the one that a restored guest will be in."""
    # A restored system starts on the atomic CPUs, so they must hold the threads.
    simulation.switch(detailed=False)
    m5.checkpoint("checkpoint")
    note = {"identity": spec["identity"], "stage": stage}
    Path("checkpoint", _NOTE).write_text(json.dumps(note))


def start(spec: Spec) -> Simulation:
    stage = _stage_after_restore(spec) if spec["restore"] else "boot"
    pcc_loader.load(spec["module"])
    for flag in filter(None, spec["gem5"]["debug_flags"].split(",")):
        if flag not in m5.debug.flags:
            fatal(f"gem5 has no debug flag {flag}")
    root = Root(full_system=True, system=board.build(spec))
    board.add_memory(root.system, spec)
    m5.instantiate(spec["restore"])
    return Simulation(root.system, spec, stage)


def _set_debug_flags(spec: Spec, *, on: bool) -> None:
    for flag in filter(None, spec["gem5"]["debug_flags"].split(",")):
        m5.debug.flags[flag].enabled = on


def measure(simulation: Simulation, spec: Spec, outcome: Spec) -> str:
    """Runs the region, and returns the event that ended it."""
    m5.stats.reset()
    _set_debug_flags(spec, on=True)
    if spec["sample"]["enabled"]:
        sampler = Sampler(simulation, spec)
        event = sampler.run()
        if event == "measure-stop":
            outcome.update(sampler.results())
    else:
        before = simulation.counters()
        simulation.switch(detailed=spec["cpu"] != "atomic")
        event = simulation.next_event()
        if simulation.detailed:
            model = simulation.platform.counters()
            passed = simulation.since(before)
            outcome["timing"] = {name: n for name, n in passed.items() if name not in model}
    _set_debug_flags(spec, on=False)
    m5.stats.dump()
    simulation.switch(detailed=False)
    return event


def run(spec: Spec) -> Spec:
    simulation = start(spec)
    outcome: Spec = {}
    event = ""
    while event not in ("done", "panic", spec["checkpoint_at"]):
        event = simulation.next_event()
        if event == "measure-start" != spec["checkpoint_at"]:
            event = measure(simulation, spec, outcome)
    if event == spec["checkpoint_at"]:
        checkpoint(simulation, spec, "region" if event == "measure-start" else "load")
    return {**outcome, "status": event, "region": json.loads(simulation.platform.report())}


def main(job: Callable[[Spec], Spec] = run) -> None:
    """Another script can pass its own `job`, and build on start() and Simulation."""
    if len(sys.argv) != 2:
        fatal("give one argument, the gem5.json of a pccsim run")
    path = Path(sys.argv[1]).resolve()
    m5.options.outdir = str(Path(m5.options.outdir).resolve())
    m5.core.setOutputDir(m5.options.outdir)
    os.chdir(path.parent)
    outcome = job(json.loads(path.read_text()))
    Path("engine.json").write_text(json.dumps(outcome))
    # An ordinary exit would add a second dump, of more than the region, to stats.txt.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__m5_main__":
    main()
