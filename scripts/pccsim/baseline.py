"""What some runs must first learn from a base run of their workload."""

import json
import shutil
from pathlib import Path

from pccsim import cache, diagnose
from pccsim.config.resolve import changed, plain
from pccsim.config.settings import Config
from pccsim.engines.base import Engine, Plan
from pccsim.engines.qemu import QemuEngine
from pccsim.guest import job, replay
from pccsim.guest.boot import Boot
from pccsim.guest.report import Snapshot, Status


def footprint(engine: Engine, config: Config, out: Path) -> int:
    """With 4KB pages: the resident set at the region's start, or a whole program's peak."""
    base = plain(config)
    plan = Plan(base, Boot.of(base), job.build(base), "footprint")
    whole = base.whole_program
    if not whole:
        plan.job.begin.append(["stop"])

    def measure(folder: Path) -> None:
        (probe := out / "footprint").mkdir()
        diagnose.simulate(engine, plan, probe, to_the_end=whole)
        snapshot = Snapshot(probe, "end" if whole else "begin")
        pids = Status.read(probe).pids.values()
        total = sum(snapshot.resident_bytes(pid, "VmHWM" if whole else "VmRSS") for pid in pids)
        (folder / "bytes").write_text(str(total))
        shutil.rmtree(probe)

    guest = [plan.boot.identity(0), plan.job.load, plan.job.files]
    key = cache.digest(type(engine).__name__, guest)
    return int((cache.entry("footprints", key, measure) / "bytes").read_text())


def oracle(config: Config, resident: int, out: Path) -> list[replay.Step]:
    """The profile is made on QEMU for either engine: they count the same walks."""
    base = changed(plain(config), {"profile.walks": True})
    plan, engine = Plan(base, Boot.of(base), job.build(base), "the oracle's profile"), QemuEngine()

    def profile(folder: Path) -> None:
        (probe := out / "profile").mkdir()
        diagnose.simulate(engine, plan, probe)
        end = Snapshot(probe, "end")
        roots = end.pairs(job.DRIVER + "roots")
        regions = [
            (roots.get(str(pid)), address, index)
            for index, pid in Status.read(probe).pids.items()
            for address in end.promotable(pid)
        ]
        (folder / "regions.json").write_text(json.dumps(regions))
        shutil.copyfile(probe / "walks.csv", folder / "walks.csv")
        shutil.rmtree(probe)

    tlbs = base.machine.model_dump(include={"tlb"})
    key = cache.digest(engine.provenance(), plan.boot.identity(0), vars(plan.job), tlbs)
    folder = cache.entry("profiles", key, profile)
    regions = json.loads((folder / "regions.json").read_text())
    owners = {(root, address): index for root, address, index in regions}
    return replay.oracle(config, folder / "walks.csv", owners, resident)
