"""What each policy asks of the guest kernel."""

from collections.abc import Callable
from dataclasses import dataclass

from pccsim.config.settings import Config
from pccsim.errors import unknown

Knobs = dict[str, int | None]


def _shared_knobs(config: Config) -> Knobs:
    names = (
        "regions_to_promote",
        "promotion_policy",
        "promotion_core",
        "promote_zero_count",
        "demotion",
        "giant_policy",
        "giant_min_walks",
    )
    return {name: getattr(config.os, name) for name in names}


def _group(name: str) -> Callable[[Config], Knobs]:
    """A group of settings, each of which is the sysfs file NAME_SETTING."""
    return lambda config: {
        f"{name}_{key}": value for key, value in getattr(config, name) if key != "huge_faults"
    }


@dataclass(frozen=True)
class Policy:
    summary: str
    driver: str | None = None
    """The driver's name for it, if it runs in rounds."""
    own_knobs: Callable[[Config], Knobs] = lambda _: {}
    huge_faults: Callable[[Config], bool] = lambda _: False
    budgeted: bool = True
    fragmented: bool = True
    hugetlb: bool = False
    start: str = "region"

    def knobs(self, config: Config) -> dict[str, int]:
        """Files under /sys/kernel/mm/pcc, and their values."""
        knobs = {**_shared_knobs(config), **self.own_knobs(config)}
        return {name: int(value) for name, value in knobs.items() if value is not None}


def _hawkeye(summary: str, driver: str) -> Policy:
    return Policy(summary, driver, _group("hawkeye"), lambda config: config.hawkeye.huge_faults)


POLICIES = {
    "base": Policy("4KB pages only", budgeted=False),
    "ideal": Policy(
        "huge pages from the first fault, with no budget or fragmentation",
        huge_faults=lambda _: True,
        budgeted=False,
        fragmented=False,
    ),
    "thp": Policy("Linux's huge faults and khugepaged", "thp", huge_faults=lambda _: True),
    "hugetlb": Policy(
        "explicit huge pages, reserved ahead, with no budget or fragmentation",
        budgeted=False,
        fragmented=False,
        hugetlb=True,
    ),
    "ingens": Policy("promotes regions that are mostly mapped", "ingens", _group("ingens")),
    "hawkeye": _hawkeye("promotes by scans of accessed bits", "hawkeye"),
    "hawkeye-pmu": _hawkeye("hawkeye, choosing the process by its walk cycles", "hawkeye-pmu"),
    "pcc": Policy("promotes what the PCC ranks highest", "pcc"),
    "pcc-adaptive": Policy(
        "pcc from process start; skips streams, and demotes what goes cold",
        "pcc-adaptive",
        _group("adaptive"),
        start="process",
    ),
    "churn": Policy(
        "promotes and demotes at random, to test the kernel",
        "churn",
        lambda config: {"churn_seed": config.seed},
    ),
}


def find(name: str) -> Policy:
    if name not in POLICIES:
        raise unknown("policy", name, POLICIES)
    return POLICIES[name]
