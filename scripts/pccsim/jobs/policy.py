"""The parts of a job that set the budget, and that load and start the policy."""

from collections.abc import Sequence
from pathlib import Path

from pccsim.config import schedule
from pccsim.features import Setup
from pccsim.guest import programs, replay
from pccsim.guest.script import DRIVER, Job, Script, write
from pccsim.support.units import amount_in_bytes, parts_per_million

# The settings under `os` that are the driver's files of the same names.
_SHARED = ("regions_to_promote", "promotion_policy", "promotion_core")


def runs_in_load(setup: Setup) -> bool:
    policy = setup.policy
    return policy.runs and policy.starts_with_process and not setup.config.whole_program


def budget_before_load(setup: Setup) -> bool:
    """Whether the budget must be in force before the guest can know the footprint."""
    policy = setup.policy
    in_faults = policy.has_large_faults or policy.threshold
    return bool(in_faults) or setup.config.whole_program or runs_in_load(setup)


def needs_footprint(setup: Setup) -> bool:
    relative = setup.policy.obeys("os.budget") and (setup.config.os.budget or "").endswith("%")
    return (relative and budget_before_load(setup)) or setup.policy.list == "profile"


def budget(setup: Setup, footprint: int) -> Script:
    amount = setup.config.os.budget
    if amount is None or not setup.policy.obeys("os.budget"):
        return []
    if amount.endswith("%") and not budget_before_load(setup):
        return [write(DRIVER + "budget_ppm", parts_per_million(amount))]
    return [write(DRIVER + "budget_bytes", amount_in_bytes(amount, footprint))]


def load(job: Job, module: Path | None, steps: Sequence[replay.Step]) -> Script:
    script: Script = []
    if module:
        (job.files if job.policy_runs_in_load else job.late_files)["policy.ko"] = module
        script.append(["module", f"{programs.SHARED}/policy.ko"])
    owner = None
    for step in steps:
        if step.workload != owner:
            owner = step.workload
            script.append(["write-pids", DRIVER + "replay_pid", str(owner)])
        script.append(write(DRIVER + "replay_add", f"{step.tick} {step.address:x} {step.demote:d}"))
    return script


def start(setup: Setup) -> Script:
    config, policy = setup.config, setup.policy
    values = schedule.tunables(config) | {name: getattr(config.os, name) for name in _SHARED}
    for feature in setup.features:
        values |= feature.tunables()
    values |= policy.values
    return [
        *(write(DRIVER + name, int(value)) for name, value in values.items() if value is not None),
        write(DRIVER + "policy", policy.name if policy.runs else "none"),
        write(DRIVER + "enabled", 1),
    ]
