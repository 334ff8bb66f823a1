"""What each policy asks of the guest kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.support.errors import PccsimError, unknown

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
    zero_page: bool = True
    """Whether reads may map the huge zero page, which a write then splits."""
    eager: bool = False
    """Whether each region that huge faults miss is collapsed at once."""
    profiled: bool = False
    """Whether its list of regions comes from a base run's walks."""
    module: Path | None = None
    steps: Path | None = None

    @property
    def file(self) -> Path | None:
        return self.module or self.steps

    def knobs(self, config: Config) -> dict[str, int]:
        """Files under /sys/kernel/mm/pcc, and their values."""
        knobs = {**_shared_knobs(config), **self.own_knobs(config), **config.knobs}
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
        zero_page=False,
        eager=True,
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
    "oracle": Policy(
        "promotes the regions with the most walks in a base run", "replay", profiled=True
    ),
    "churn": Policy(
        "promotes and demotes at random, to test the kernel",
        "churn",
        lambda config: {"churn_seed": config.seed},
    ),
}


def find(name: str) -> Policy:
    """A shipped policy, or a user's own file."""
    path = Path(name).expanduser()
    if path.suffix.lower() == ".csv":
        return Policy("a list of regions and times", "replay", steps=path)
    if path.suffix in (".c", ".ko"):
        return Policy("your own", "module", module=path)
    if "/" in name or path.suffix:
        raise PccsimError(f"--policy {name}: a policy's file must be .c, .ko or .csv")
    if name not in POLICIES:
        raise unknown("policy", name, POLICIES)
    return POLICIES[name]


def label(name: str) -> str:
    """What tables and folders call it."""
    return Path(name).name
