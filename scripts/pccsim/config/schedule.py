"""What os.schedule=paper stands for: the paper's clock, and a spare core for the policy."""

from pccsim.config.settings import TICKS_PER_INTERVAL, Config

# The paper's artifact takes 732.9M accesses for a second on Kronecker 25. It traces unoptimised
# code, which makes 15.5 accesses for each edge of BFS where ours makes 2.1. So this many of our
# accesses do the same work.
_PAPER_SECOND = 99_000_000
PAPER_INTERVAL = TICKS_PER_INTERVAL * _PAPER_SECOND
_NS_A_SECOND = 1_000_000_000


def interval(config: Config) -> int:
    """The paper's 30 seconds, in the unit of pcc.clock."""
    return PAPER_INTERVAL if config.pcc.clock == "accesses" else TICKS_PER_INTERVAL * _NS_A_SECOND


def implied_settings(config: Config) -> dict[str, object]:
    """The settings that the schedule changes. Any that the user gave are left alone."""
    if config.os.schedule != "paper":
        return {}
    settings: dict[str, object] = {}
    if "interval" not in config.pcc.model_fields_set:
        settings["pcc.interval"] = interval(config)
    if config.os.cpu_bind is None and config.os.promotion_core is None:
        # Sockets are all alike, so each gains a core. The policy runs on the last by default.
        sockets = config.machine.sockets
        each = config.machine.cores // sockets + 1
        settings["machine.cores"] = each * sockets
        settings["os.cpu_bind"] = [core for core in range(each * sockets) if (core + 1) % each]
    return settings


def tunables(config: Config) -> dict[str, int]:
    """The files under /sys/kernel/mm/pcc that the schedule sets."""
    if config.os.schedule != "paper":
        return {}
    return {"first_round_ticks": 1, "khugepaged_ticks": TICKS_PER_INTERVAL, "adaptive_ticks": 1}
