"""The gem5 engine. It boots and loads once, and starts later runs from checkpoints."""

import json
import re
import shutil
from pathlib import Path

from pccsim import cache, workloads
from pccsim.build import gem5
from pccsim.config.files import machine_table
from pccsim.config.machine import Machine
from pccsim.config.settings import Config, Pcc
from pccsim.engines import watch
from pccsim.engines.base import Json, Plan
from pccsim.errors import PccsimError
from pccsim.guest.boot import APIC_KHZ, write_blobs
from pccsim.guest.report import read_text
from pccsim.paths import SOURCES

SCRIPTS = SOURCES / "configs" / "gem5"
# Skipping these changes nothing that a program can see. Linux runs SGDT only to ask whether
# it has switched to the read-only GDT yet, and at boot it has not.
_HARMLESS = re.compile(r"sgdt|wbinvd|verw|fwait|fninit|prefetch", re.IGNORECASE)
_WINDOWS = 200
_SPECULATIVE = ("merged_misses", "wrong_path_walks", "cancelled_walks")


class _EndedEarlyError(Exception):
    """The guest finished or panicked before the checkpoint's stage."""

    def __init__(self, outcome: Json) -> None:
        self.outcome = outcome


def _check_line(line: str) -> None:
    match = re.search(r"instruction '([^']*)' unimplemented", line)
    if match and not _HARMLESS.search(match[1]):
        raise PccsimError(
            f"gem5 does not implement the instruction {match[1].strip()}, and skipping it would "
            "give wrong results; build with -march=x86-64 and without it, or use --engine qemu",
            "unimplemented-instruction",
        )


def _period(config: Config) -> int:
    sample = config.sample
    estimate = workloads.total(config.workloads, "instructions")
    least = 10 * (sample.window + sample.warmup)
    return sample.period or max(estimate // _WINDOWS if estimate else 2_000_000, least)


def _neutral(config: Config) -> Config:
    """The hardware that boots and loads, whatever the run's own.

    A run's results then do not depend on which run made its checkpoints.
    """
    own, fixed = config.machine, Machine.model_validate(machine_table("haswell"))
    kept = {name: getattr(own, name) for name in ("cores", "sockets", "memory", "core")}
    return config.model_copy(update={"machine": fixed.model_copy(update=kept), "pcc": Pcc()})


class Gem5Engine:
    def __init__(self, binary: Path | None = None) -> None:
        self.gem5 = gem5.find(binary)

    def provenance(self) -> Json:
        return {
            "gem5": self.gem5.version,
            "gem5_sha256": cache.file_hash(self.gem5.binary),
            "module_sha256": cache.file_hash(self.gem5.module()),
            "gem5_scripts": cache.digest(SCRIPTS),
        }

    def measures(self, config: Config, counter: str) -> bool:
        if counter.endswith("_cycles") or counter in _SPECULATIVE:
            return config.cpu != "atomic" and not config.sample.enabled
        return True

    def spec(self, plan: Plan, config: Config, out: Path) -> Json:
        """What configs/gem5/run.py reads. Relative paths start at `out`."""
        boot, khz = plan.boot, config.machine.core.mhz * 1000
        settings = config.model_dump(mode="json", include={"machine", "pcc", "cpu", "seed", "gem5"})
        settings["machine"]["dram"]["controller_ns"] = config.machine.controller_ns()
        return {
            **settings,
            "sample": {**config.sample.model_dump(), "period": _period(config)},
            "module": str(self.gem5.module()),
            "kernel": str(boot.vmlinux),
            "command_line": boot.command_line(khz),
            "apic_khz": APIC_KHZ,
            "blobs": write_blobs(boot.blobs(khz), out),
            "e820": boot.e820(),
            "spans": boot.topology.spans(),
            "identity": self._identity(plan),
            "restore": None,
            "checkpoint_at": None,
        }

    def _identity(self, plan: Plan) -> Json:
        """What a guest cannot be restored without."""
        boot = plan.boot
        return {
            **vars(boot.topology),
            "kernel": cache.file_hash(boot.vmlinux),
            "init": cache.file_hash(boot.init),
            "command line": boot.command_line(plan.config.machine.core.mhz * 1000),
        }

    def launch(self, plan: Plan, spec: Json, out: Path, script: Path = SCRIPTS / "run.py") -> Json:
        (out / "gem5.json").write_text(json.dumps(spec, indent=1))
        if spec["restore"]:
            earlier = Path(spec["restore"]).parent
            shutil.copytree(earlier / "guest/out", out / "guest/out", dirs_exist_ok=True)
            shutil.copyfile(earlier / "console.log", out / "console.log")
        command = [str(self.gem5.binary), "--outdir=.", "--listener-mode=off", "--dot-config="]
        command += ["--json-config=", str(script), "gem5.json"]
        # gem5 embeds its own Python, which must not see this one's packages.
        env = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
        try:
            return watch.simulate("gem5", command, plan, out, env=env, check_line=_check_line)
        finally:
            terminal = out / "system.pc.com_1.device"
            with (out / "console.log").open("a") as console:
                console.write(read_text(terminal))
            terminal.unlink(missing_ok=True)

    def _checkpoint(self, plan: Plan, stage: str, key: str, start: Path | None, out: Path) -> Path:
        def make(folder: Path) -> None:
            own = stage == "loaded" and plan.job.policy_runs_in_load
            spec = self.spec(plan, plan.config if own else _neutral(plan.config), folder)
            spec.update(restore=start and str(start), checkpoint_at=stage, cpu="atomic")
            spec["sample"]["enabled"] = spec["gem5"]["check_hits"] = False
            plan.job.install(folder)
            try:
                outcome = self.launch(plan, spec, folder)
                if outcome["status"] != stage:
                    raise _EndedEarlyError(outcome)
            except (PccsimError, _EndedEarlyError) as error:
                # The half-made entry is about to go, and its logs explain the failure.
                shutil.rmtree(folder / "checkpoint", ignore_errors=True)
                shutil.copytree(folder, out, symlinks=True, dirs_exist_ok=True)
                if isinstance(error, PccsimError):
                    raise PccsimError(
                        str(error).replace(str(folder), str(out)), error.status
                    ) from None
                raise

        return cache.entry(f"gem5-{stage}", key, make) / "checkpoint"

    def loaded(self, plan: Plan, out: Path) -> Path:
        """The checkpoint at the start of the region."""
        config, job = plan.config, plan.job
        ours = [SOURCES / "model", SOURCES / "gem5-ext", SCRIPTS]
        key = cache.digest(self.gem5.binary, ours, self._identity(plan))
        booted = self._checkpoint(plan, "booted", key, None, out)
        hardware = config.model_dump(include={"machine": {"tlb", "walk_cache"}, "pcc": True})
        key = cache.digest(key, job.load, job.files, job.policy_runs_in_load and hardware)
        return self._checkpoint(plan, "loaded", key, booted, out)

    def simulate(self, plan: Plan, out: Path) -> Json:
        try:
            restore = str(self.loaded(plan, out)) if plan.config.gem5.checkpoints else None
        except _EndedEarlyError as early:
            return early.outcome
        plan.job.install(out)
        return self.launch(plan, {**self.spec(plan, plan.config, out), "restore": restore}, out)
