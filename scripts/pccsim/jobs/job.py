"""Puts a run's boot and its job together, from the shared parts and those of its features."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from pccsim.build import kernel, native
from pccsim.features import Setup
from pccsim.features.base import Needs
from pccsim.guest import replay
from pccsim.guest.boot import Boot
from pccsim.guest.script import DRIVER, Job, write
from pccsim.jobs import measuring, policy, workloads


@lru_cache(8)
def boot(setup: Setup) -> Boot:
    """Builds the kernel and init, if the cache lacks them."""
    config = setup.config
    source = Path(config.kernel.source) if config.kernel.source else None
    vmlinux = kernel.vmlinux(source, debug=config.kernel.debug)
    own = [option for feature in setup.features for option in feature.boot_options()]
    options = " ".join(["pccsim.pcid"] * config.machine.pcid + own)
    # With the clocks of a hand-off, QEMU prepares a guest just as it does for gem5.
    like_gem5 = config.engine == "qemu" and setup.loads_on_qemu
    khz = config.machine.core.mhz * 1000 if like_gem5 else None
    return Boot(
        vmlinux, native.guest() / "init", setup.topology, config.machine.level, options, khz
    )


def needs_footprint(setup: Setup) -> bool:
    """Whether a base run must measure the workloads before this run can start."""
    return policy.needs_footprint(setup) or any(each.needs_footprint() for each in setup.features)


def build(
    setup: Setup,
    needs: Needs | None = None,
    *,
    module: Path | None = None,
    steps: Sequence[replay.Step] = (),
    interactive: bool = False,
) -> Job:
    """`needs` matters only if needs_footprint()."""
    config, needs = setup.config, needs or Needs()
    job = Job(policy_runs_in_load=policy.runs_in_load(setup))
    for feature in setup.features:
        feature.add_steps(job, needs)
    measuring.before_load(job)
    if not interactive:
        # Otherwise the OOM killer would end one task, and the rest would go on and do less work.
        job.load.append(write("/proc/sys/vm/panic_on_oom", 2))

    # Whatever can wait until after loading does wait, so that policies can share a loaded guest.
    early = policy.budget_before_load(setup) and not config.whole_program
    (job.load if early else job.begin).extend(policy.budget(setup, needs.footprint))
    if job.policy_runs_in_load:
        job.load += policy.load(job, module, steps) + policy.start(setup)
    else:
        job.begin += policy.load(job, module, steps)
    workloads.start(setup, job, interactive=interactive)
    if biased := config.os.promotion_bias_process:
        job.begin.append(["write-pids", DRIVER + "promotion_bias_process", *map(str, biased)])
    measuring.around_region(config, job, policy.start(setup))
    return job
