"""Chooses the interval and the memory for a user's program, from a base run of it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pccsim.config import policies
from pccsim.config.changes import changed
from pccsim.config.settings import Config
from pccsim.engines.base import Engine
from pccsim.guest import sizing
from pccsim.runs import baseline, runner
from pccsim.support import process
from pccsim.support.errors import PccsimError
from pccsim.support.progress import console
from pccsim.support.units import format_size

SETTINGS = ("pcc.interval", "machine.memory")
_INTERVALS = 30
# With a shorter interval, a dump holds too few walks to rank regions by.
_LEAST_INTERVAL = 30_000
_GROWTH = 4


def _base_run(engine: Engine, config: Config, out: Path, *, may_grow: bool) -> baseline.Needs:
    while True:
        try:
            return runner.base_needs(engine, config, out)
        except PccsimError as error:
            tried = config.machine.memory or 0
            if error.status != "out-of-memory" or not may_grow or tried >= process.memory() // 2:
                raise
            most = sizing.in_steps(config, process.memory() // 2)
            config = changed(config, {"machine.memory": min(_GROWTH * tried, most)})
            console.print(f"{format_size(tried)} of guest memory is too little; trying more.")


def fit(
    configs: Sequence[Config], names: Collection[str], engine: Engine, out: Path
) -> list[Config]:
    """Returns the configs, with each of SETTINGS that is in `names` chosen to suit the program."""
    if not names or not any(workload.command for workload in configs[0].workloads):
        return list(configs)
    needs = _base_run(engine, configs[0], out, may_grow="machine.memory" in names)
    interval = max(int(float(f"{needs.accesses / _INTERVALS:.2g}")), _LEAST_INTERVAL)
    # The times in a .csv policy are rounded to the interval, so then the interval must not change.
    # Nor must the paper's.
    is_fixed = any(policies.find(c.policy).steps or c.os.schedule == "paper" for c in configs)
    fitted = []
    for config in configs:
        settings: dict[str, object] = {}
        if "machine.memory" in names:
            # Huge faults can take far more than 4KB pages did.
            settings["machine.memory"] = sizing.memory(config, needs.demand * 3 // 2)
        if "pcc.interval" in names and config.pcc.clock == "accesses" and not is_fixed:
            settings["pcc.interval"] = interval
        fitted.append(changed(config, settings))
    return fitted
