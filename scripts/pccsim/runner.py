"""One run, from a checked Config to result.json."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from pccsim import __version__, cache, diagnose, metrics
from pccsim.config.resolve import changed
from pccsim.config.settings import Config
from pccsim.engines.base import Engine, Json, Plan
from pccsim.engines.gem5 import Gem5Engine
from pccsim.engines.qemu import QemuEngine
from pccsim.errors import PccsimError
from pccsim.guest import job, outputs, sizing
from pccsim.guest.boot import Boot
from pccsim.guest.report import Snapshot, Status

SCHEMA = 1


def engine_for(config: Config, gem5: Path | None = None) -> Engine:
    return Gem5Engine(gem5) if config.engine == "gem5" else QemuEngine()


def claim(out: Path) -> Path:
    """Creates the folder, which must hold nothing that could be overwritten."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PccsimError(f"{out} already exists and is not an empty folder; give another --out")
    out.mkdir(parents=True, exist_ok=True)
    return out.resolve()


def _simulate(engine: Engine, plan: Plan, out: Path, *, to_the_end: bool = True) -> Json:
    try:
        outcome = engine.simulate(plan, out)
    finally:
        outputs.collect_streams(plan.config, out)
    diagnose.check(plan.config, outcome, out, to_the_end=to_the_end)
    return outcome


def base_footprint(engine: Engine, config: Config, out: Path) -> int:
    """With 4KB pages: the resident set at the region's start, or a whole program's peak."""
    plain = {"os.budget": None, "os.fragmentation": None, "cpu": "atomic", "sample.enabled": False}
    base = changed(config, plain).model_copy(update={"policy": "base"})
    if sizing.hugetlb_page(config):
        base = changed(base, {"hugetlb.size": "2M"})
    plan = Plan(base, Boot.of(base), job.build(base), "footprint")
    whole = base.whole_program
    if not whole:
        plan.job.begin.append(["stop"])

    def measure(folder: Path) -> None:
        probe = claim(out / "footprint")
        _simulate(engine, plan, probe, to_the_end=whole)
        snapshot = Snapshot(probe, "end" if whole else "begin")
        pids = Status.read(probe).pids.values()
        total = sum(snapshot.resident_bytes(pid, "VmHWM" if whole else "VmRSS") for pid in pids)
        (folder / "bytes").write_text(str(total))
        shutil.rmtree(probe)

    boot = plan.boot
    guest = [boot.vmlinux, boot.init, vars(boot.topology), plan.job.load, plan.job.files]
    return int(
        (cache.entry("footprints", cache.digest(base.engine, guest), measure) / "bytes").read_text()
    )


def provenance(engine: Engine, config: Config) -> Json:
    """Builds all that the run needs, and says exactly what that is."""
    boot, scripts = Boot.of(config), vars(job.build(config))
    return {
        "pccsim": __version__,
        "seed": config.seed,
        **engine.provenance(),
        "kernel_sha256": cache.file_hash(boot.vmlinux),
        "init_sha256": cache.file_hash(boot.init),
        "inputs": {
            name: cache.digest(path) if path.is_dir() else cache.file_hash(path)
            for name, path in scripts.pop("files").items()
        },
        "job": cache.digest(scripts, boot.command_line(0)),
    }


def _measure(
    engine: Engine, config: Config, out: Path, result: Json, edit: Callable[[job.Job], None]
) -> None:
    result["provenance"] = provenance(engine, config)
    boot = Boot.of(config)
    footprint = base_footprint(engine, config, out) if job.needs_footprint(config) else None
    plan = Plan(
        config, boot, job.build(config, footprint or 0), f"{config.policy} on {config.engine}"
    )
    edit(plan.job)

    begun = time.monotonic()
    outcome = _simulate(engine, plan, out)
    result["host"] = {"seconds": round(time.monotonic() - begun, 1), **outcome["host"]}
    outputs.collect_files(config, out)
    region = metrics.Region(config, outcome, out, lambda name: engine.measures(config, name))
    (out / "events.csv").write_text(region.event_log())
    result["metrics"] = region.totals(footprint)
    result.update(cores=region.cores(), processes=region.processes())
    result.update(driver=region.driver(), marks=region.marks())
    if "sampling" in outcome:
        result["sampling"] = outcome["sampling"]


def run(
    config: Config,
    out: Path,
    *,
    gem5: Path | None = None,
    edit: Callable[[job.Job], None] = lambda job: None,
) -> Json:
    """Runs in the new folder `out`, and returns what it writes to result.json.

    A failure is recorded there too, and then raised. `edit` may add to the guest's scripts.
    """
    engine = engine_for(config, gem5)
    out = claim(out)
    result: Json = {
        "schema": SCHEMA,
        "status": "ok",
        "engine": config.engine,
        "config": config.model_dump(mode="json"),
        "provenance": {"pccsim": __version__},
    }

    def save() -> None:
        cache.write_atomically(out / "result.json", json.dumps(result, indent=1) + "\n")

    try:
        _measure(engine, config, out, result, edit)
    except PccsimError as error:
        result.update(status=error.status, error=str(error))
        save()
        raise
    except KeyboardInterrupt:
        result.update(status="interrupted", error="the run was interrupted")
        save()
        raise
    save()
    return result
