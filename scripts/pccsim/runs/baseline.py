"""Measures a workload under base, for runs whose settings depend on how it behaves there."""

import csv
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pccsim.build import native
from pccsim.config.changes import changed
from pccsim.config.settings import Config
from pccsim.config.values import Stage
from pccsim.engines import checkpoints, diagnose
from pccsim.engines.base import Engine, Plan
from pccsim.engines.qemu import QemuEngine
from pccsim.engines.snapshots import on_qemu
from pccsim.features import Setup, plain
from pccsim.features.base import Needs
from pccsim.guest import replay, system_files
from pccsim.guest.report import Reading
from pccsim.guest.script import Job
from pccsim.jobs import job
from pccsim.results.files import Result
from pccsim.runs import metrics
from pccsim.schema.metrics import Counters
from pccsim.schema.outcome import PromotableRange
from pccsim.support import cache


def _aged(found: Needs, out: Path, config: Config) -> Path:
    """The folder of a guest that has only been aged."""
    setup, engine = Setup(config), QemuEngine()
    whole = job.build(setup, found)
    only_aging = Job(load=[["stop"]], age=whole.age, files=whole.files)
    plan = on_qemu(Plan(config, job.boot(setup), only_aging, "ageing"), "ageing stock Linux")

    def age(folder: Path) -> None:
        diagnose.check_init(config, engine.simulate(plan, folder), folder)

    key = cache.digest(engine.provenance(), plan.guest_identity, whole.age, native.guest())
    return checkpoints.entry("aging", key, age, out)


class StandIn(NamedTuple):
    """A run under base that is wanted anyway, and that can save the run for the footprint."""

    config: Config
    carry_out: Callable[[], Result | None]
    """Gives None if it failed."""

    def serves(self, plan: Plan) -> bool:
        if self.config.cpu != "atomic":
            return False
        own = Plan.of(self.config, None)
        return checkpoints.key(own, Stage.LOAD) == checkpoints.key(plan, Stage.LOAD)


def _found(base: Config, simulation: Path, cores: Sequence[Counters]) -> Needs:
    begin, end = Reading.series(simulation, "begin")[0], Reading(simulation, "end")
    footprint = sum(metrics.footprints(base, begin, end))
    if not cores:
        return Needs(footprint)
    busiest, length = max(c.accesses for c in cores), sum(c.instructions for c in cores)
    return Needs(footprint, end.driver("demand_bytes"), busiest, length)


def _record(base: Config, simulation: Path, cores: Sequence[Counters], folder: Path) -> None:
    (folder / "needs.json").write_text(json.dumps(vars(_found(base, simulation, cores))))
    system_files.record(simulation, folder)


def _surveyed(config: Config, out: Path) -> Needs:
    from pccsim.sampling import survey  # it imports NumPy, which no other run should wait for

    plan = survey.base_plan(config, "footprint")
    folder = survey.run(plan, out)
    return _found(plan.config, folder, checkpoints.read_outcome(folder).measured.cores)


def _measured(engine: Engine, config: Config, out: Path, stand_in: StandIn | None) -> Needs:
    base = plain(config)
    plan = Plan.of(base, "footprint")
    if config.sample.hands_off:
        plan = on_qemu(plan, "footprint")  # so that it loads the guest for the other passes
    # A shipped workload takes no more memory once it has loaded.
    users_own = any(workload.command for workload in base.workloads)
    to_the_end = base.whole_program or users_own
    if not to_the_end:
        plan.job.begin.append(["stop"])

    def measure(folder: Path) -> None:
        if stand_in and stand_in.serves(plan) and (result := stand_in.carry_out()):
            _record(base, result.folder, result.run.cores, folder)
            return
        shutil.rmtree(probe := out / "footprint", ignore_errors=True)
        probe.mkdir()
        outcome = diagnose.simulate(engine, plan, probe, to_the_end=to_the_end)
        _record(base, probe, outcome.measured.cores if users_own else [], folder)
        shutil.rmtree(probe)

    key = cache.digest(type(engine).__name__, checkpoints.key(plan, Stage.LOAD))
    folder = system_files.entry("footprints", key, measure)
    return Needs(**json.loads((folder / "needs.json").read_text()))


def needs(engine: Engine, config: Config, out: Path, stand_in: StandIn | None = None) -> Needs:
    """Only a user's own program may have a `stand_in`."""
    if config.sample.hands_off and any(workload.command for workload in config.workloads):
        found = _surveyed(config, out)
    else:
        found = _measured(engine, config, out, stand_in)
    return replace(found, age=partial(_aged, found, out))


def _promotable(walks: Path, ranges: list[PromotableRange]) -> list[tuple[int, int, int]]:
    """The root, address and workload of each region that made a walk and can be promoted."""
    with walks.open() as stream:
        walked = {(int(row["root"]), int(row["address"])) for row in csv.DictReader(stream)}
    return [
        (root, address, index)
        for root, address in sorted(walked)
        for index in {n for n, own, start, end in ranges if own == root and start <= address < end}
    ]


def best_regions(config: Config, resident: int, out: Path) -> list[replay.Step]:
    """The list from a base run's profile. QEMU makes it for both engines, which walk alike."""
    base = changed(plain(config), {"profile.walks": True})
    plan, engine = Plan.of(base, "profiling walks"), QemuEngine()

    def profile(folder: Path) -> None:
        (probe := out / "profile").mkdir()
        outcome = diagnose.simulate(engine, plan, probe)
        regions = _promotable(probe / "walks.csv", outcome.measured.promotable)
        system_files.record(probe, folder)
        (folder / "regions.json").write_text(json.dumps(regions))
        shutil.copyfile(probe / "walks.csv", folder / "walks.csv")
        shutil.rmtree(probe)

    key = cache.digest(engine.provenance(), checkpoints.key(plan, Stage.RUN))
    folder = system_files.entry("profiles", key, profile)
    regions = json.loads((folder / "regions.json").read_text())
    owners = {(root, address): index for root, address, index in regions}
    return replay.from_profile(config, folder / "walks.csv", owners, resident)
