"""Carries out one run, from a checked Config to result.json."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pccsim.build import extensions, kernel
from pccsim.build import gem5 as gem5_builds
from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.engines import backtrace, diagnose, forecast, hardware
from pccsim.engines.base import Engine, Plan
from pccsim.engines.gem5 import Gem5Engine, check_host
from pccsim.engines.qemu import QemuEngine
from pccsim.features import Setup
from pccsim.features.base import Needs
from pccsim.guest import expected, outputs, replay, system_files
from pccsim.guest.report import Reading, Status
from pccsim.guest.script import Job
from pccsim.jobs import job
from pccsim.results.files import save
from pccsim.results.run import SCHEMA, Provenance, Run
from pccsim.runs import baseline, memory_maps, metrics, run_warnings, self_check, sources
from pccsim.schema.outcome import Outcome
from pccsim.support import cache, claims, disks, eviction, versions
from pccsim.support.errors import PccsimError
from pccsim.support.units import KIB

# A run keeps so much room in its folder, in which to record that the disk has filled up.
_RESERVE = 32 * KIB


def engine_for(config: Config, gem5: Path | None = None) -> Engine:
    if config.engine == "qemu":
        return QemuEngine()
    check_host(config.machine)
    if not config.sample.enabled:
        return Gem5Engine(gem5)
    # These import NumPy, which no other run should wait for.
    from pccsim.sampling.alone import AloneEngine
    from pccsim.sampling.handoff import HandoffEngine

    return HandoffEngine(gem5) if config.sample.hands_off else AloneEngine(gem5)


def refuse_inside_inputs(out: Path, configs: Iterable[Config]) -> None:
    """Results inside an input folder would change the program's input while it runs."""
    inputs = {
        path for c in configs for w in c.workloads for path in (*w.inputs.values(), w.tree) if path
    }
    for path in filter(out.resolve().is_relative_to, sorted(inputs)):
        raise PccsimError(f"the results' folder {out} lies in --input {path}; give another --out")


def _simulate(engine: Engine, plan: Plan, out: Path) -> Outcome:
    """If the guest kernel fails, this adds the source line to the error."""
    try:
        return diagnose.simulate(engine, plan, out)
    except PccsimError as error:
        if error.status in ("panic", "kernel-warning"):
            files = plan.job.files | plan.job.late_files
            binaries = filter(None, [plan.boot.vmlinux, files.get("policy.ko")])
            if place := backtrace.annotate(out, binaries):
                message = f"{error}. It was at {place}; {out}/backtrace.txt has the rest"
                raise PccsimError(message, error.status) from None
        raise


def provenance(engine: Engine, setup: Setup) -> Provenance:
    """Builds all that the run needs, and returns the versions and hashes of it."""
    # A simulator that is missing is then reported before the kernel's long build.
    simulator = engine.provenance()
    config, boot, scripts = setup.config, job.boot(setup), vars(job.build(setup))
    own = {"policy": setup.policy.file, "tracker": config.tracker.file}
    files = scripts.pop("files") | {name: Path(path) for name, path in own.items() if path}
    for feature in setup.features:
        files |= feature.files()
    return {
        **versions.stamp(),
        "seed": config.seed,
        **simulator,
        **kernel.provenance(boot.vmlinux, config.kernel.source),
        "init_sha256": cache.file_hash(boot.init),
        "inputs": {
            name: cache.digest(path) if path.is_dir() else cache.file_hash(path)
            for name, path in files.items()
        },
        "job": cache.digest(scripts, boot.command_line(0)),
    }


def base_needs(
    engine: Engine, setup: Setup, out: Path, stand_in: baseline.StandIn | None = None
) -> Needs:
    """Measures the workloads under base, on the simulator that will load them for the run."""
    on_qemu = setup.config.sample.hands_off or setup.loads_on_qemu
    return baseline.needs(QemuEngine() if on_qemu else engine, setup.config, out, stand_in)


def make_plan(
    engine: Engine, setup: Setup, out: Path, *, interactive: bool = False
) -> tuple[Plan, int | None]:
    """The plan, and the base footprint if that had to be measured for it."""
    config, policy, boot = setup.config, setup.policy, job.boot(setup)
    # A file that does not compile is then reported before anything is simulated.
    module = (
        extensions.policy(policy.file, boot.vmlinux) if policy.file and not policy.list else None
    )
    hardware.description(config)
    needs = None
    if job.needs_footprint(setup):
        if interactive:
            raise PccsimError(
                "a shell has no footprint: give the budget in MiB, and no fragmentation"
            )
        needs = base_needs(engine, setup, out)
    steps = replay.read(policy.file, config) if policy.list == "file" and policy.file else []
    if needs and policy.list == "profile":
        steps = baseline.best_regions(config, needs.footprint, out)
    scripts = job.build(setup, needs, module=module, steps=steps, interactive=interactive)
    title = f"{policies.label(config.policy)} on {config.engine}"
    plan = Plan(config, boot, scripts, title, instructions=needs.instructions if needs else 0)
    return plan, needs.footprint if needs else None


def _measure(
    engine: Engine, setup: Setup, plan: Plan, footprint: int | None, out: Path, result: Run
) -> None:
    """Simulates, checks the workloads' output, and fills `result` in."""
    config, begun = plan.config, time.monotonic()
    forecast.announce_run(plan.title, config)
    outcome = _simulate(engine, plan, out)
    outcome.host.seconds = round(time.monotonic() - begun, 1)
    finished = not Status.read(out).stopped
    if finished:
        outputs.collect_files(config, out)
        expected.check(config, out)
    if config.kernel.trace:
        (out / "trace.txt").write_text("".join(Reading(out, "trace").files.values()))
    found = metrics.Measurement(setup, outcome, out, engine.abilities(config))
    (out / "events.csv").write_text(found.seen.end.files["/proc/pcc_events"])
    memory_maps.save(found.seen.maps, out)
    if used := system_files.record(out):
        result.provenance["system_files"] = cache.digest(used)

    processes = found.processes()
    totals = found.totals(processes, footprint)
    result.warnings = run_warnings.of_run(setup, totals, outcome, found.seen, out)
    result.host, result.finished, result.sampling = outcome.host, finished, outcome.sampling
    result.cores, result.processes, result.marks = found.cores(), processes, found.marks()
    result.programs = found.programs()
    result.driver, result.tracker = found.seen.driver, dict(outcome.measured.tracker)
    result.rounds = found.rounds() if config.profile.walks else None
    result.nodes = found.nodes()
    if config.profile.sources:
        sources.write(config, plan.boot.vmlinux, processes, out)
    result.metrics = totals


def check_gem5(binary: Path | None, *, again: bool = False) -> None:
    """Raises an error that names the step, if this gem5 fails the self-check."""
    unchecked = partial(carry_out, gem5=binary, trusting=True)
    self_check.run(gem5_builds.find(binary), unchecked, again=again)


def carry_out(
    config: Config,
    out: Path,
    *,
    gem5: Path | None = None,
    edit: Callable[[Job], None] = lambda job: None,
    attend: Callable[[Plan], Plan] = replace,
    interactive: bool = False,
    trusting: bool = False,
) -> Run:
    """Runs in the new folder `out`, and returns what it writes to result.json.

    A failure is recorded there too, and then raised. `edit` may add to the guest's scripts, and
    `attend` may change the plan, for example to give it a debugger or a terminal. A version of
    gem5 that we have not tested must first pass the self-check, unless `trusting` is set.
    """
    engine, setup = engine_for(config, gem5), Setup(config)
    refuse_inside_inputs(out, [config])
    if config.gem5.debug_flags and not gem5_builds.find(gem5).traces:
        raise PccsimError("gem5.debug_flags needs gem5.opt, because gem5.fast has no tracing")
    if config.engine == "gem5" and not trusting and not gem5_builds.find(gem5).tested:
        check_gem5(gem5)
    result = Run(schema=SCHEMA, status="ok", engine=config.engine, config=config)
    result.provenance = {**versions.stamp()}
    with claims.claimed(out) as folder:
        try:
            with eviction.leasing(), disks.explained(folder):
                (folder / claims.MARKER).write_bytes(bytes(_RESERVE))
                result.provenance = provenance(engine, setup)
                plan, footprint = make_plan(engine, setup, folder, interactive=interactive)
                edit(plan.job)
                _measure(engine, setup, attend(plan), footprint, folder, result)
                save(result, folder)
        except (Exception, KeyboardInterrupt) as error:
            status, message = getattr(error, "status", "error"), str(error)
            if isinstance(error, KeyboardInterrupt):
                status, message = "interrupted", "the run was interrupted"
            failed = Run(schema=SCHEMA, status=status, engine=config.engine, config=config)
            failed.error, failed.provenance = message, result.provenance
            with suppress(OSError):  # the disk may be what failed
                os.truncate(folder / claims.MARKER, 0)
                save(failed, folder)
            raise
    return result


def run(config: Config, out: Path, **options: Any) -> dict[str, Any]:
    """As carry_out, but returns the result as plain JSON."""
    return carry_out(config, out, **options).as_json()
