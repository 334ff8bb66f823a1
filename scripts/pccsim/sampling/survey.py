"""The survey: a quick QEMU run that finds the region of interest's length, phases and footprint.

It runs under base, and every policy shares it, so that all put their windows at the same places.
"""

from dataclasses import dataclass
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.config.values import Stage
from pccsim.engines import checkpoints, diagnose
from pccsim.engines.base import Plan
from pccsim.engines.qemu import QemuEngine
from pccsim.engines.snapshots import on_qemu
from pccsim.features import plain
from pccsim.sampling import pace
from pccsim.sampling.work import all_work
from pccsim.support import cache


@dataclass(frozen=True)
class Survey:
    instructions: int
    seconds: float
    vectors: Path
    """A file with a line for each interval: its first instruction, and its basic-block vector."""
    work: int = 0
    """The units of every kind of work, the kernel's included."""
    needs_pace: bool = False
    parts: int = 1
    """How many pairs of work markers the region of interest has."""


def base_plan(config: Config, title: str | None) -> Plan:
    return on_qemu(Plan.of(plain(config), title), "Surveying the program")


def run(base: Plan, out: Path) -> Path:
    """Returns the folder of the simulation, which also shows the workloads' footprint."""
    engine = QemuEngine(survey=True)

    def make(folder: Path) -> None:
        outcome = engine.simulate(base, folder)
        diagnose.check(base.config, outcome, folder)
        checkpoints.save_outcome(outcome, folder)

    # With no model and no policy, what the loaded guest does next depends on no later setting.
    key = cache.digest(engine.provenance(), checkpoints.key(base, Stage.LOAD))
    return checkpoints.entry("surveys", key, make, out)


def survey(plan: Plan, out: Path) -> Survey:
    folder = run(base_plan(plan.config, plan.title), out)
    outcome = checkpoints.read_outcome(folder)
    total, seconds = outcome.measured.total(), outcome.host.region_seconds or 0
    vectors, needs_pace = folder / "vectors", pace.matters(outcome.measured)
    return Survey(
        total["instructions"], seconds, vectors, all_work(total), needs_pace, outcome.measured.parts
    )
