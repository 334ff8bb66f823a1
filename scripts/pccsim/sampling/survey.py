"""A quick pass over a region, which every policy then shares: its length and its phases."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from pccsim.config.changes import plain
from pccsim.engines import checkpoints, diagnose
from pccsim.engines.base import Plan
from pccsim.engines.qemu import QemuEngine
from pccsim.engines.snapshots import on_qemu
from pccsim.guest import job
from pccsim.support import cache


@dataclass(frozen=True)
class Survey:
    instructions: int
    seconds: float
    vectors: Path
    """A line for each interval: its first instruction, then its basic-block vector."""


def survey(plan: Plan, out: Path) -> Survey:
    config = plain(plan.config)
    base = on_qemu(replace(plan, config=config, job=job.build(config)), "Surveying the region")
    engine = QemuEngine(survey=True)

    def make(folder: Path) -> None:
        outcome = engine.simulate(base, folder)
        diagnose.check(config, outcome, folder)
        (folder / "engine.json").write_text(json.dumps(outcome))

    key = cache.digest(engine.provenance(), base.boot.identity(0), vars(base.job))
    folder = checkpoints.stage("surveys", key, make, out)
    outcome = json.loads((folder / "engine.json").read_text())
    instructions = sum(core["instructions"] for core in outcome["region"]["cores"])
    return Survey(instructions, outcome["host"]["region_seconds"] or 0, folder / "vectors")
