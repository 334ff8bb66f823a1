"""Finds the settings that a user gave and that nothing in the run reads, so as to warn of them."""

from contextlib import suppress

from pccsim.config import policies, schedule
from pccsim.config.declarations import settings_of
from pccsim.config.files import machine_table, presets
from pccsim.config.machine import Machine
from pccsim.config.policy_files import SHARED
from pccsim.config.settings import ONE_SOCKET, Config
from pccsim.features import Setup
from pccsim.features.base import Unread
from pccsim.inputs import graphs
from pccsim.inputs.workloads import SHIPPED
from pccsim.support.errors import PccsimError

_TIME_SCALE = ("pcc.interval", "pcc.clock")
_TIMING = ("machine.cache.", "machine.dram.", "machine.walker.")


def given(config: Config) -> list[str]:
    """The settings that are not at their defaults. A machine's defaults are its preset's."""
    machine = config.machine
    if machine.name in presets():
        machine = Machine.model_validate(machine_table(machine.name))
    usual = {setting.name: setting.value for setting in settings_of(config.defaults(machine))}
    if config.client:
        usual["os.promotion_core"] = config.machine.cores - 2
    if config.os.schedule == "paper":
        usual["pcc.interval"] = schedule.interval(config)
    changed = [s.name for s in settings_of(config) if s.value != usual.get(s.name)]
    return [name for name in changed if not name.endswith(".source")]


def _uses_seed(setup: Setup) -> bool:
    config = setup.config
    if config.sample.enabled or setup.policy.seed or any(f.uses_seed() for f in setup.features):
        return True
    for workload in config.workloads:
        if not workload.command and SHIPPED[workload.name].seeded:
            return True
        # A stored run's graph file may be gone.
        with suppress(PccsimError):
            graph = workload.parameters.get("graph")
            if graph and isinstance(graphs.parse(str(graph)), graphs.Generated):
                return True
    return False


def _unread_by_policy(setup: Setup) -> list[str]:
    config, policy = setup.config, setup.policy
    own = () if policy.file else [tunable.setting for tunable in policy.tunables]
    names = [name for name in policies.TUNABLES if name not in own]
    names += [name for name in (*SHARED, "os.budget", "os.fault") if not policy.obeys(name)]
    if not policy.runs:
        names.append("os.start")
    if not policy.has_rounds:
        names += _TIME_SCALE
    # On the paper's schedule, it also keeps a spare core from being added.
    if not policy.has_rounds and config.os.schedule != "paper":
        names.append("os.promotion_core")
    if not policy.tracks:
        names.append("tracker.")
    if not policy.reads_pcc:
        hardware = (f"pcc.{name}" for name in type(config.pcc).model_fields)
        names += [name for name in hardware if name not in _TIME_SCALE]
    return names


def _unread_in(setup: Setup) -> Unread:
    """Of two reasons for one setting, the later is given."""
    config = setup.config
    yield tuple(_unread_by_policy(setup)), setup.ignored
    if len(config.workloads) == 1:
        yield ("os.promotion_bias_process",), "the run has one workload"
    if config.machine.cores == 1:
        yield ("pcc.shared",), "the machine has one core"
    if config.machine.sockets == 1:
        yield ("os.mem_mode", "os.mem_bind"), ONE_SOCKET
    if not config.tracker.file:
        yield ("tracker.storage.",), "tracker.file is not set"
    for feature in setup.features:
        yield from feature.unread()
    if not config.sample.enabled:
        yield ("sample.",), "the run is not sampled"
    elif not config.sample.hands_off:
        yield ("sample.precision",), "only a hand-off can go back to add windows"
        yield ("sample.pace",), "only a hand-off runs the job on QEMU"
    if config.engine == "qemu":
        yield ("gem5.", "machine.core.", *_TIMING), "QEMU counts events, and has no timing"
    elif config.cpu == "atomic":
        yield _TIMING, "gem5's atomic CPU has no timing"
    elif config.gem5.caches == "ruby":
        levels = (f"machine.cache.{level}." for level in ("l1i", "l1d", "l3"))
        tuning = (level + name for level in levels for name in ("latency", "mshrs", "prefetch"))
        yield ("machine.cache.l2.", *tuning), "Ruby takes only the L1s' and the L3's sizes and ways"
    if config.cpu != "o3":
        yield ("pcc.train_on_wrong_path",), "only the O3 CPU follows wrong paths"
    if not _uses_seed(setup):
        yield ("seed",), "nothing in this run draws on it, so other seeds give the same result"


def reads(config: Config, name: str) -> bool:
    """Whether the setting of that name has any effect on the run."""
    return not any(name.startswith(starts) for starts, _ in _unread_in(Setup(config)))


def unused(setup: Setup) -> dict[str, str]:
    """Each setting that was given and had no effect, with the reason."""
    names = given(setup.config)
    return {
        name: why for starts, why in _unread_in(setup) for name in names if name.startswith(starts)
    }
