"""QEMU's passes over a job, and the snapshots that they leave in the cache."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pccsim.config.changes import changed
from pccsim.config.settings import Config
from pccsim.engines import checkpoints
from pccsim.engines.base import Json, Plan
from pccsim.engines.checkpoints import EndedEarlyError
from pccsim.engines.qemu import QemuEngine
from pccsim.guest.report import read_text
from pccsim.support import cache

Point = tuple[str, int]
"""An account, and a count of its instructions in the region."""
_LINE_BYTES = 64


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    """Of the pass that took it."""
    record: Json
    """As qemu-ext/handoff.cc writes it."""

    @property
    def file(self) -> Path:
        return self.folder / "snapshots" / str(self.record["name"])

    def restore_files(self, out: Path) -> None:
        """Gives `out` what the guest had written by then, and no more."""
        is_window = "user" in self.record
        for name, size in self.record["files"].items():
            copy = out / "guest/out" / name
            # Nothing reads what a window adds to the program's streams.
            if not (is_window and name.startswith(("stdout.", "stderr."))):
                shutil.copyfile(self.folder / "guest/out" / name, copy)
            with copy.open("ab") as stream:
                stream.truncate(size)
        if not is_window:
            shutil.copyfile(self.folder / "console.log", out / "console.log")


def _hardware(config: Config) -> object:
    """All that QEMU's model of translation depends on."""
    parts = config.model_dump(
        include={"machine": {"tlb", "walk_cache"}, "pcc": True, "tracker": {"settings"}}
    )
    return parts, config.tracker.file and Path(config.tracker.file)


def load_key(plan: Plan) -> str:
    """Stands for all that a guest has met by the time that its workload has loaded."""
    job = plan.job
    return cache.digest(job.load, job.files, job.policy_runs_in_load and _hardware(plan.config))


def _warm_lines(config: Config) -> int:
    """Half as many again as the caches hold, since sets fill unevenly."""
    machine = config.machine
    private = (machine.cache.l1d.size + machine.cache.l2.size) * machine.cores
    return (private + machine.cache.l3.size * machine.sockets) * 3 // 2 // _LINE_BYTES


def on_qemu(plan: Plan, title: str) -> Plan:
    """The plan with gem5's clock rates, so that QEMU runs one instruction a cycle."""
    boot = replace(plan.boot, clock_khz=plan.config.machine.core.mhz * 1000)
    return replace(plan, boot=boot, title=plan.title and title, gdb=None, terminal=None)


def _pass(plan: Plan, points: Iterable[Point], lines: int, key: object, out: Path) -> Path:
    listing = "".join(f"{account} {count}\n" for account, count in sorted(set(points)))
    identity = plan.boot.identity(plan.config.machine.core.mhz * 1000)
    engine = QemuEngine(snapshots=True, warm_lines=lines)

    def make(folder: Path) -> None:
        (folder / "snapshots").mkdir()
        (folder / "snapshots/points").write_text(listing)
        (folder / "snapshots/pccsim.json").write_text(json.dumps({"identity": identity}))
        outcome = engine.simulate(on_qemu(plan, f"{plan.title}, QEMU's pass"), folder)
        if outcome["status"] != "loaded" and (not outcome["region"] or outcome["status"] != "done"):
            raise EndedEarlyError(outcome)
        (folder / "engine.json").write_text(json.dumps(outcome))

    whole = cache.digest(engine.provenance(), identity, listing, lines, key)
    return checkpoints.stage("snapshots", whole, make, out)


def _taken(folder: Path) -> list[Snapshot]:
    lines = read_text(folder / "snapshots/taken").splitlines()
    return [Snapshot(folder, json.loads(line)) for line in lines]


def loaded(plan: Plan, out: Path) -> Snapshot:
    """The guest as its workload has loaded."""
    config = changed(plan.config, {"profile.walks": False})
    return _taken(_pass(replace(plan, config=config), [("loaded", 0)], 0, load_key(plan), out))[0]


def take(plan: Plan, points: Iterable[Point], out: Path) -> tuple[Path, list[Snapshot]]:
    """Runs the whole job. Returns the pass's folder, and the snapshots of the points reached."""
    config = plan.config
    key = [vars(plan.job), _hardware(config), config.profile.walks]
    folder = _pass(plan, points, _warm_lines(config), key, out)
    return folder, _taken(folder)
