"""Measures a workload under base, for runs whose settings depend on how it behaves there."""

import csv
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from pccsim.build import native
from pccsim.config.changes import STOCK_ALLOCATORS, changed, plain
from pccsim.config.settings import Config
from pccsim.config.values import Stage
from pccsim.engines import checkpoints, diagnose
from pccsim.engines.base import Engine, Plan
from pccsim.engines.qemu import QemuEngine
from pccsim.engines.snapshots import on_qemu
from pccsim.guest import aging, job, replay, system_files
from pccsim.guest.boot import Boot
from pccsim.guest.report import Reading
from pccsim.runs import metrics
from pccsim.schema.outcome import PromotableRange
from pccsim.support import cache


@dataclass(frozen=True)
class Needs:
    """What the workloads need when they have only 4KB pages."""

    footprint: int
    demand: int = 0
    """For a user's program: the most memory that it took, with its files and page tables."""
    accesses: int = 0
    """For a user's program: the accesses that the busiest core made."""


def needs(engine: Engine, config: Config, out: Path) -> Needs:
    base = plain(config)
    plan = Plan(base, Boot.of(base), job.build(base), "footprint")
    # A shipped workload takes no more memory once it has loaded.
    users_own = any(workload.command for workload in base.workloads)
    to_the_end = base.whole_program or users_own
    if not to_the_end:
        plan.job.begin.append(["stop"])

    def measure(folder: Path) -> None:
        shutil.rmtree(probe := out / "footprint", ignore_errors=True)
        probe.mkdir()
        outcome = diagnose.simulate(engine, plan, probe, to_the_end=to_the_end)
        begin, end = Reading.series(probe, "begin")[0], Reading(probe, "end")
        found = Needs(sum(metrics.footprints(base, begin, end)))
        if users_own:
            busiest = max(core.accesses for core in outcome.measured.cores)
            found = Needs(found.footprint, end.driver("demand_bytes"), busiest)
        (folder / "needs.json").write_text(json.dumps(asdict(found)))
        system_files.record(probe, folder)
        shutil.rmtree(probe)

    key = cache.digest(type(engine).__name__, checkpoints.key(plan, Stage.LOAD))
    folder = system_files.entry("footprints", key, measure)
    return Needs(**json.loads((folder / "needs.json").read_text()))


def stock_work(config: Config, found: Needs, out: Path) -> aging.Work | None:
    """The slab fragmenter's work under stock Linux, if this run has another allocator.

    A better allocator may never reach the target, so allocators are compared at equal work.
    """
    stock = changed(config, STOCK_ALLOCATORS)
    if config.os.fragmenter != "slab" or stock.os == config.os:
        return None
    whole = job.build(stock, found.footprint, demand=found.demand)
    if not any(command[0] == "fragmenter" for command in whole.age):
        return None
    only_aging = job.Job(load=[["stop"]], age=whole.age, files=whole.files)
    plan = on_qemu(Plan(stock, Boot.of(stock), only_aging, "stock Linux"), "ageing stock Linux")
    engine = QemuEngine()

    def age(folder: Path) -> None:
        diagnose.check_init(stock, engine.simulate(plan, folder), folder)

    key = cache.digest(engine.provenance(), plan.guest_identity, whole.age, native.guest())
    return aging.work_done(checkpoints.entry("aging", key, age, out))


def _promotable(walks: Path, ranges: list[PromotableRange]) -> list[tuple[int, int, int]]:
    """The root, address and workload of each region that made a walk and can be promoted."""
    with walks.open() as stream:
        walked = {(int(row["root"]), int(row["address"])) for row in csv.DictReader(stream)}
    return [
        (root, address, index)
        for root, address in sorted(walked)
        for index in {n for n, own, start, end in ranges if own == root and start <= address < end}
    ]


def oracle(config: Config, resident: int, out: Path) -> list[replay.Step]:
    """The oracle policy's list. QEMU profiles for both engines, which count the same walks."""
    base = changed(plain(config), {"profile.walks": True})
    plan, engine = Plan(base, Boot.of(base), job.build(base), "the oracle's profile"), QemuEngine()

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
    return replay.oracle(config, folder / "walks.csv", owners, resident)
