"""One run, from a checked Config to result.json."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pccsim import __version__
from pccsim.build import extensions
from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.engines import backtrace, diagnose, forecast
from pccsim.engines.base import Engine, Json, Plan
from pccsim.engines.gem5 import Gem5Engine
from pccsim.engines.qemu import QemuEngine
from pccsim.guest import expected, job, outputs, replay, system_files
from pccsim.guest.boot import Boot
from pccsim.guest.report import Snapshot, Status
from pccsim.runs import baseline, metrics, run_warnings
from pccsim.sampling.handoff import HandoffEngine
from pccsim.support import cache, claims, eviction
from pccsim.support.claims import claim  # noqa: F401
from pccsim.support.errors import PccsimError

SCHEMA = 1


def engine_for(config: Config, gem5: Path | None = None) -> Engine:
    if config.engine == "qemu":
        return QemuEngine()
    return HandoffEngine(gem5) if config.sample.hands_off else Gem5Engine(gem5)


def refuse_inside_inputs(out: Path, configs: Iterable[Config]) -> None:
    """The program would see its own results, and they would change its inputs."""
    inputs = {path for c in configs for w in c.workloads for path in w.inputs.values()}
    for path in filter(out.resolve().is_relative_to, sorted(inputs)):
        raise PccsimError(f"the results' folder {out} lies in --input {path}; give another --out")


def _simulate(engine: Engine, plan: Plan, out: Path) -> Json:
    try:
        outcome = diagnose.simulate(engine, plan, out)
    except PccsimError as error:
        if error.status in ("panic", "kernel-warning"):
            files = plan.job.files | plan.job.late_files
            binaries = filter(None, [plan.boot.vmlinux, files.get("policy.ko")])
            if place := backtrace.annotate(out, binaries):
                message = f"{error}. It was at {place}; {out}/backtrace.txt has the rest"
                raise PccsimError(message, error.status) from None
        raise
    return outcome


def provenance(engine: Engine, config: Config) -> Json:
    """Builds all that the run needs, and says exactly what that is."""
    boot, scripts = Boot.of(config), vars(job.build(config))
    own = {"policy": policies.find(config.policy).file, "tracker": config.tracker.file}
    files = scripts.pop("files") | {name: Path(path) for name, path in own.items() if path}
    return {
        "pccsim": __version__,
        "seed": config.seed,
        **engine.provenance(),
        "kernel_sha256": cache.file_hash(boot.vmlinux),
        "init_sha256": cache.file_hash(boot.init),
        "inputs": {
            name: cache.digest(path) if path.is_dir() else cache.file_hash(path)
            for name, path in files.items()
        },
        "job": cache.digest(scripts, boot.command_line(0)),
    }


def base_needs(engine: Engine, config: Config, out: Path) -> baseline.Needs:
    """A sampled run's guest is loaded by QEMU."""
    loader = QemuEngine() if isinstance(engine, HandoffEngine) else engine
    return baseline.needs(loader, config, out)


def make_plan(
    engine: Engine, config: Config, out: Path, *, interactive: bool = False
) -> tuple[Plan, int | None]:
    """The plan, and the base footprint if that had to be measured for it."""
    boot, policy = Boot.of(config), policies.find(config.policy)
    module = policy.module and extensions.policy(policy.module, boot.vmlinux)
    if config.tracker.file:
        extensions.tracker(Path(config.tracker.file))
    needs = None
    if job.needs_footprint(config):
        if interactive:
            raise PccsimError(
                "a shell has no footprint: give the budget in MiB, and no fragmentation"
            )
        needs = base_needs(engine, config, out)
    footprint, demand = (needs.footprint, needs.demand) if needs else (0, 0)
    steps = replay.read(policy.steps, config) if policy.steps else []
    if policy.profiled:
        steps = baseline.oracle(config, footprint, out)
    scripts = job.build(
        config, footprint, demand=demand, module=module, steps=steps, interactive=interactive
    )
    title = f"{policies.label(config.policy)} on {config.engine}"
    return Plan(config, boot, scripts, title), footprint if needs else None


def _measure(engine: Engine, plan: Plan, footprint: int | None, out: Path) -> Json:
    config, begun = plan.config, time.monotonic()
    forecast.announce_run(plan.title, config)
    outcome = _simulate(engine, plan, out)
    host = {"seconds": round(time.monotonic() - begun, 1), **outcome["host"]}
    finished = not Status.read(out).stopped
    if finished:
        outputs.collect_files(config, out)
        expected.check(config, out)
    if config.kernel.trace:
        (out / "trace.txt").write_text("".join(Snapshot(out, "trace").files.values()))
    region = metrics.Region(config, outcome, out, lambda name: engine.measures(config, name))
    (out / "events.csv").write_text(region.event_log())
    processes = region.processes()
    totals = region.totals(processes, footprint)
    return {
        "host": host,
        "finished": finished,
        "warnings": run_warnings.of_run(config, totals, outcome["region"], out),
        "metrics": totals,
        "cores": region.cores(),
        "processes": processes,
        "driver": region.driver(),
        "tracker": region.tracker(),
        "marks": region.marks(),
        **({"rounds": region.rounds()} if config.profile.walks else {}),
        **({"sampling": outcome["sampling"]} if "sampling" in outcome else {}),
    }


def save(result: Json, out: Path) -> None:
    cache.write_atomically(out / "result.json", json.dumps(result, indent=1) + "\n")


def _record(engine: Engine, config: Config, out: Path, measure: Callable[[Path], Json]) -> Json:
    result: Json = {
        "schema": SCHEMA,
        "status": "ok",
        "engine": config.engine,
        "config": config.model_dump(mode="json"),
        "provenance": {"pccsim": __version__},
        "warnings": [],
    }

    try:
        with eviction.leasing():
            result["provenance"] = provenance(engine, config)
            result.update(measure(out))
            if used := system_files.record(out):
                result["provenance"]["system_files"] = cache.digest(used)
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt):
            result.update(status="interrupted", error="the run was interrupted")
        else:
            result.update(status=getattr(error, "status", "error"), error=str(error))
        with suppress(OSError):  # the disk may be what failed
            save(result, out)
        raise
    save(result, out)
    return result


def run(
    config: Config,
    out: Path,
    *,
    gem5: Path | None = None,
    edit: Callable[[job.Job], None] = lambda job: None,
    attend: Callable[[Plan], Plan] = replace,
    interactive: bool = False,
) -> Json:
    """Runs in the new folder `out`, and returns what it writes to result.json.

    A failure is recorded there too, and then raised. `edit` may add to the guest's scripts, and
    `attend` may give the plan a debugger or a terminal.
    """
    engine = engine_for(config, gem5)

    def measure(folder: Path) -> Json:
        plan, footprint = make_plan(engine, config, folder, interactive=interactive)
        edit(plan.job)
        return _measure(engine, attend(plan), footprint, folder)

    refuse_inside_inputs(out, [config])
    with claims.claimed(out) as folder:
        return _record(engine, config, folder, measure)
