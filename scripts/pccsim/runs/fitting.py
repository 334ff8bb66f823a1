"""Chooses one machine for all the runs of a comparison, and an interval that suits the program."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pccsim.config import policies
from pccsim.config.changes import changed
from pccsim.config.files import machine_table
from pccsim.config.settings import Config
from pccsim.engines.base import Engine
from pccsim.features import Setup
from pccsim.features.base import Needs
from pccsim.guest import sizing
from pccsim.guest.report import Reading
from pccsim.results.files import Result
from pccsim.runs import effects, runner
from pccsim.runs.baseline import StandIn
from pccsim.runs.run_warnings import LEAST_INTERVAL
from pccsim.support import process
from pccsim.support.errors import PccsimError
from pccsim.support.progress import console
from pccsim.support.units import format_size

INTERVAL, MEMORY = SETTINGS = ("pcc.interval", "machine.memory")
_INTERVALS = 30


def left_open(machine: str, settings: Mapping[str, object]) -> list[str]:
    """Those of SETTINGS that neither the user's settings nor the machine's file gives."""
    given = {f"machine.{name}": value for name, value in machine_table(machine).items()}
    given |= settings
    return [name for name in SETTINGS if given.get(name) in (None, "auto", "none")]


def with_memory(config: Config, size: int) -> Config:
    return config if config.machine.memory == size else changed(config, {MEMORY: size})


def most_memory(configs: Sequence[Config]) -> int:
    return max((config.machine.memory or 0 for config in configs), default=0)


def larger(config: Config, factor: int = 2) -> int | None:
    """The next size of guest to try. Only a user's program can outgrow its first size."""
    most = process.memory() // 2
    for feature in Setup(config).features:
        most = feature.most_memory(most)
    step, tried = sizing.in_steps(config, 1), config.machine.memory or 0
    size = min(sizing.in_steps(config, factor * tried), most // step * step)
    return size if size > tried and any(w.command for w in config.workloads) else None


def was_short(result: Result) -> bool:
    """Whether the run lacked memory that a larger machine would have given it."""
    config = result.config
    # Fragmentation caps free memory whatever the machine, so what happens after it is a result.
    if Reading(result.folder, "fragmented").files:
        return False
    if result.status != "ok":
        return result.status == "out-of-memory" and MEMORY in (result.run.error or "")
    # A huge fault that finds no free block maps a 4KB page, and the run goes on.
    totals = result.run.totals
    return (totals.peak_resident_bytes or 0) + (totals.peak_reserved_bytes or 0) > sizing.room(
        config
    )


def _base_run(
    engine: Engine, config: Config, out: Path, stand_in: StandIn | None, *, may_grow: bool
) -> Needs:
    while True:
        try:
            return runner.base_needs(engine, Setup(config), out, stand_in)
        except PccsimError as error:
            size = may_grow and error.status == "out-of-memory" and larger(config, 4)
            if not size:
                raise
            say_too_little(config, "base")
            config = with_memory(config, size)


def say_too_little(config: Config, policy: str) -> None:
    size = format_size(config.machine.memory or 0)
    console.print(f"{size} of guest memory is too little for {policy}; trying more.")


def on_one_machine(configs: Sequence[Config]) -> list[Config]:
    """Each run whose memory is the default for its policy gets the most that any has."""

    def is_default(config: Config) -> bool:
        return config.machine.memory == Setup(changed(config, {MEMORY: None})).memory()

    most = most_memory(configs)
    return [with_memory(config, most) if is_default(config) else config for config in configs]


def fit(
    configs: Sequence[Config],
    names: Collection[str],
    engine: Engine,
    out: Path,
    stand_in: StandIn | None,
) -> list[Config]:
    """Returns the configs, with each of SETTINGS that is in `names` chosen to suit the program."""
    if not names or not any(workload.command for workload in configs[0].workloads):
        return list(configs)
    needs = _base_run(engine, configs[0], out, stand_in, may_grow=MEMORY in names)
    if MEMORY in names:
        # Huge faults can take far more than 4KB pages did.
        sizes = [Setup(changed(c, {MEMORY: None})).memory(needs.demand * 3 // 2) for c in configs]
        configs = [with_memory(config, max(sizes)) for config in configs]
    # The times in a .csv policy are rounded to the interval, so then the interval must not change.
    # Nor must the paper's.
    is_fixed = any(
        policies.find(c.policy).list == "file" or c.os.schedule == "paper" for c in configs
    )
    if INTERVAL not in names or is_fixed:
        return list(configs)
    least = (feature.least_interval() for c in configs for feature in Setup(c).features)
    interval = max(int(float(f"{needs.accesses / _INTERVALS:.2g}")), LEAST_INTERVAL, *least)
    return [
        changed(config, {INTERVAL: interval})
        if config.pcc.clock == "accesses" and effects.reads(config, INTERVAL)
        else config
        for config in configs
    ]
