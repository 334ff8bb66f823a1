"""What os.schedule=paper stands for: the paper's clock, and a spare core for the policy."""

from pccsim.config.machine import MOST_CORES, Machine
from pccsim.config.settings import TICKS_PER_INTERVAL, Config
from pccsim.support.errors import PccsimError

# The paper's artifact takes 732.9M accesses for a second on Kronecker 25. It traces unoptimised
# code, which makes 15.5 accesses for each edge of BFS where ours makes 2.1. So this many of our
# accesses do the same work.
_PAPER_SECOND = 99_000_000
PAPER_INTERVAL = TICKS_PER_INTERVAL * _PAPER_SECOND
_NS_A_SECOND = 1_000_000_000


def interval(config: Config) -> int:
    """The paper's 30 seconds, in the unit of pcc.clock."""
    return PAPER_INTERVAL if config.pcc.clock == "accesses" else TICKS_PER_INTERVAL * _NS_A_SECOND


def _spare_cores(machine: Machine) -> dict[str, object]:
    """Adds cores that the workloads are kept off. The policy runs on the last by default."""
    used = len(machine.cores_by_socket[0])
    # Several sockets must all have the same power of two.
    each = used + 1 if machine.sockets == 1 else 2 * used
    cores = each * machine.sockets
    if cores > MOST_CORES:
        raise PccsimError(
            f"os.schedule=paper adds spare cores, which makes {cores}, and the most is "
            f"{MOST_CORES}; lower machine.cores, or choose a core with os.promotion_core"
        )
    return {"machine.cores": cores, "os.cpu_bind": [n for n in range(cores) if n % each < used]}


def implied_settings(config: Config) -> dict[str, object]:
    """The settings that the schedule changes. Any that the user gave are left alone."""
    if config.os.schedule != "paper":
        return {}
    settings: dict[str, object] = {}
    if "interval" not in config.pcc.model_fields_set:
        settings["pcc.interval"] = interval(config)
    if config.os.cpu_bind is None and config.os.promotion_core is None:
        settings |= _spare_cores(config.machine)
    return settings


def tunables(config: Config) -> dict[str, int]:
    """The files under /sys/kernel/mm/pcc that the schedule sets."""
    if config.os.schedule != "paper":
        return {}
    return {"first_round_ticks": 1, "khugepaged_ticks": TICKS_PER_INTERVAL}
