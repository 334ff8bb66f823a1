"""Runs one pccsim job under gem5.

    gem5.opt configs/gem5/run.py SPEC.json

Every gem5 run of pccsim leaves its spec in its folder, as gem5.json. The spec's relative
paths, the guest's files, and engine.json with the outcome all belong to the spec's folder.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "gem5-ext" / "python"))

import m5
import pcc_loader
from _m5 import core
from m5.objects import Root
from m5.util import fatal
from pcc_system import board
from pcc_system.sampling import Sampler
from pcc_system.simulation import Simulation

Spec = dict[str, Any]
_IDENTITY_FILE = "pccsim.json"
_BUILD = f"gem5 {core.gem5Version}, compiled {core.compileDate}"


def _read_identity(folder: Path, kind: str, spec: Spec) -> Spec:
    """Refuses a guest of another machine or build, which gem5 would restore in part."""
    if not (folder / _IDENTITY_FILE).exists():
        fatal(f"{folder} is not a {kind} that pccsim took")
    saved: Spec = json.loads((folder / _IDENTITY_FILE).read_text())
    # A snapshot names no build, because it is QEMU's.
    if saved.get("build", _BUILD) != _BUILD:
        fatal(f"the {kind} was taken by {saved['build']}, and this is {_BUILD}")
    for name, was in saved["identity"].items():
        if (value := spec["identity"].get(name)) != was:
            fatal(f"the {kind} was taken with {name} {was}, and this run has {value}")
    return saved


def _drop_memory(folder: Path) -> None:
    """A snapshot replaces a parked guest's memory, so its checkpoint can serve any size."""
    for memory in folder.glob("*.pmem"):
        memory.unlink()
    state = folder / "m5.cpt"
    state.write_text(re.sub(r"(?m)^nbr_of_stores=\d+", "nbr_of_stores=0", state.read_text()))


def checkpoint(simulation: Simulation, spec: Spec, stage: str) -> None:
    """`stage` is the one that a restored guest will be in."""
    # A restored system starts on the atomic CPUs, so they must hold the threads.
    simulation.switch(detailed=False)
    m5.checkpoint("checkpoint")
    identity = dict(spec["identity"])
    if spec["checkpoint_at"] == "parked":
        _drop_memory(Path("checkpoint"))
        del identity["memory"], identity["reserved memory"]
    note = {"identity": identity, "stage": stage, "build": _BUILD}
    Path("checkpoint", _IDENTITY_FILE).write_text(json.dumps(note))


def instantiate(spec: Spec) -> tuple[Any, str]:
    """Builds and restores the system. Also returns the stage that its guest is in."""
    stage, snapshot = "boot", spec.get("snapshot")
    if spec["restore"]:
        stage = _read_identity(Path(spec["restore"]), "checkpoint", spec)["stage"]
    if snapshot:
        _read_identity(Path(snapshot).parent, "snapshot", spec)
    pcc_loader.load(spec["module"])
    for flag in filter(None, spec["gem5"]["debug_flags"].split(",")):
        if flag not in m5.debug.flags:
            fatal(f"gem5 has no debug flag {flag}")
    root = Root(full_system=True, system=board.build(spec))
    board.add_memory(root.system, spec)
    board.apply_params(root.system, spec)
    m5.instantiate(spec["restore"])
    return root.system, stage


def start(spec: Spec) -> Simulation:
    system, stage = instantiate(spec)
    if snapshot := spec.get("snapshot"):
        system.pccsim.takeOverGuest(snapshot)
        stage = "region" if system.pccsim.measured() else "load"
    return Simulation(system, spec, stage)


def _set_debug_flags(spec: Spec, *, on: bool) -> None:
    for name in filter(None, spec["gem5"]["debug_flags"].split(",")):
        flag = m5.debug.flags[name]
        (flag.enable if on else flag.disable)()


def measure(simulation: Simulation, spec: Spec, outcome: Spec) -> str:
    """Runs the next part of the region of interest (ROI), and returns the event that ended it."""
    m5.stats.reset()
    _set_debug_flags(spec, on=True)
    if spec["sample"]["enabled"]:
        simulation.sampler = simulation.sampler or Sampler(simulation, spec)
        event = simulation.sampler.run()
    else:
        before = simulation.counters()
        simulation.switch(detailed=spec["cpu"] != "atomic")
        event = simulation.next_event()
        if simulation.detailed:
            model, timing = simulation.platform.counters(), outcome.setdefault("timing", {})
            for name, count in simulation.since(before).items():
                if name not in model:
                    timing[name] = timing.get(name, 0) + count
    _set_debug_flags(spec, on=False)
    m5.stats.dump()
    simulation.switch(detailed=False)
    return str(event)


def run(spec: Spec) -> Spec:
    simulation = start(spec)
    outcome: Spec = {}
    # A snapshot may have been taken within the ROI.
    inside = spec.get("snapshot") and simulation.platform.measured()
    event = measure(simulation, spec, outcome) if inside else ""
    while event not in ("done", "panic", spec["checkpoint_at"]):
        event = simulation.next_event()
        if event == "measure-start" != spec["checkpoint_at"]:
            event = measure(simulation, spec, outcome)
    if event == spec["checkpoint_at"]:
        checkpoint(simulation, spec, "region" if event == "measure-start" else "load")
    report = json.loads(simulation.platform.report())
    if simulation.sampler and report and event == "done":
        simulation.sampler.save()
    return {**outcome, "status": event, "region": report}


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
    # An ordinary exit would add a second dump, of more than the ROI, to stats.txt.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__m5_main__":
    main()
