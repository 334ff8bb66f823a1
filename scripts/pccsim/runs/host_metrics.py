"""Computes the metrics of a virtual machine's modelled host."""

from pccsim.config.settings import Config
from pccsim.guest.blocks import MemoryMap
from pccsim.schema.metrics import Metrics
from pccsim.support.units import HUGE_PAGE

COUNTERS = (
    *("host_walk_loads", "remote_host_loads", "host_walk_cycles", "split_walks"),
    *("hypercalls", "host_promotions", "host_exchanges", "host_table_moves", "host_shootdowns"),
)
_TABLES_IN_A_HUGE_PAGE = 512


def add(config: Config, metrics: Metrics, host_pages: str, guest: MemoryMap) -> None:
    """The host's work stalls the guest. It is added here, since a sample would miss a stall."""
    vm = config.vm
    metrics.host_huge_bytes = HUGE_PAGE * sum(size in "21" for size in host_pages)
    if behind_huge := [host_pages[block.block] for block in guest.blocks if block.kind == "huge"]:
        metrics.split_huge_share = round(behind_huge.count("4") / len(behind_huge), 4)
    if metrics.cycles is None:
        return
    copied = (metrics.host_promotions or 0) + (
        metrics.host_table_moves or 0
    ) / _TABLES_IN_A_HUGE_PAGE
    metrics.host_cycles = round(
        (metrics.hypercalls or 0) * vm.exit_cycles
        + (metrics.host_shootdowns or 0) * vm.shootdown_cycles
        + (metrics.host_exchanges or 0) * vm.exchange_cycles
        + copied * vm.promotion_cycles
    )
    metrics.cycles += metrics.host_cycles
