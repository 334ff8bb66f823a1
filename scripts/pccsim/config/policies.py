"""The policies that a user can name, and what each one asks of the guest kernel.

A policy's code is in guest-kernel/src/mm/pcc/policies. A new file there is found by itself. It
needs a line in POLICIES only if it also changes what a page fault does, or has its own settings.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pccsim.config import schedule
from pccsim.config.settings import Config
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES

Tunables = dict[str, int | None]
ADVISED = ("pcc", "pcc-adaptive", "churn", "module")
"""The driver's policies that take the 1GB PCC's advice."""
_FAULT_HOOK = re.compile(rb"PCC_FAULT_HOOK\s*\(|pcc_add_fault_hook")
# The settings under `os` that are files of the same names in /sys/kernel/mm/pcc.
_SHARED_TUNABLES = (
    "regions_to_promote",
    "promotion_policy",
    "promotion_core",
    "promote_zero_count",
    "demotion",
    "giant_policy",
    "giant_min_walks",
)


def _group(name: str) -> Callable[[Config], Tunables]:
    """For a group of settings in which GROUP.SETTING is the sysfs file GROUP_SETTING."""
    return lambda config: {
        f"{name}_{key}": value for key, value in getattr(config, name) if key != "huge_faults"
    }


@dataclass(frozen=True)
class Policy:
    summary: str
    driver: str | None = None
    """What the driver calls the policy, or None if the policy runs no rounds."""
    own_tunables: Callable[[Config], Tunables] = lambda _: {}
    own_fault: Callable[[Config], str] = lambda _: "base"
    """The default of os.fault."""
    faults: tuple[str, ...] = ("base", "huge", "reserve")
    """The values of os.fault that it can work with. A baseline has none, and ignores it."""
    threshold: Callable[[Config], int] = lambda _: 0
    """How many pages of a reservation make a fault promote it. With 0, no fault does."""
    mthp: bool = False
    budgeted: bool = True
    """Whether os.budget applies."""
    fragmented: bool = True
    """Whether os.fragmentation applies."""
    hugetlb: bool = False
    start: str = "region"
    """The default of os.start."""
    zero_page: bool = True
    """Whether reads may map the huge zero page, which a write then splits."""
    eager: bool = False
    """Whether a region that a fault could not make huge is promoted as soon as it can be."""
    profiled: bool = False
    """Whether its list of regions comes from a base run's walks."""
    undeclared: bool = False
    """Whether all that we have is its C file, so that it may read any of the driver's settings."""
    module: Path | None = None
    """A user's own policy, as a .c or .ko file."""
    steps: Path | None = None
    """A user's list of regions and times, as a .csv file."""

    @property
    def file(self) -> Path | None:
        return self.module or self.steps

    def fault(self, config: Config) -> str:
        return (config.os.fault if self.faults else None) or self.own_fault(config)

    def huge_faults(self, config: Config) -> bool:
        return self.fault(config) == "huge"

    def turns_thp_on(self, config: Config) -> bool:
        """khugepaged finds no process unless Linux's THP is on, even with no huge faults."""
        return self.huge_faults(config) or self.driver in ("thp", "trident")

    def giant_pages(self, config: Config) -> bool:
        """Whether it makes transparent 1GB pages."""
        advised = self.undeclared or self.driver in ADVISED
        return self.driver == "trident" or (config.os.giant_pages and advised)

    def giant_faults(self, config: Config) -> bool:
        return self.driver == "trident" and self.huge_faults(config) and config.trident.faults

    def tracks(self) -> bool:
        """Whether it may read the PCC."""
        return self.undeclared or self.driver in (*ADVISED, "pcc-reservation")

    def spends_in_faults(self, config: Config) -> bool:
        """Whether faults use up the budget."""
        return self.huge_faults(config) or self.mthp or self.threshold(config) > 0

    def tunables(self, config: Config) -> dict[str, int]:
        """The files to write under /sys/kernel/mm/pcc, and their values."""
        shared = {name: getattr(config.os, name) for name in _SHARED_TUNABLES}
        if self.giant_pages(config):
            shared["giant_pages"] = self.driver != "trident"
            shared["smart_compaction"] = config.trident.compaction == "smart"
        if config.vm.enabled:
            shared["hypercall"] = config.vm.hypercall
            shared["exchange_batch"] = config.vm.exchange
        values = {**shared, **self.own_tunables(config), **config.knobs}
        given = {name: int(value) for name, value in values.items() if value is not None}
        return schedule.tunables(config) | given


def _hawkeye(summary: str, driver: str) -> Policy:
    def fault(config: Config) -> str:
        return "huge" if config.hawkeye.huge_faults else "base"

    return Policy(summary, driver, _group("hawkeye"), fault)


def _quicksilver(config: Config) -> Tunables:
    own = config.quicksilver
    return {
        "quicksilver_prepare": own.threshold if own.mode == "async" else 0,
        "quicksilver_free_blocks": own.free_blocks,
        "quicksilver_idle_ticks": own.idle_ticks,
    }


_reserving = partial(Policy, own_fault=lambda _: "reserve", faults=("reserve",))


POLICIES = {
    "base": Policy("4KB pages only", faults=(), budgeted=False),
    "ideal": Policy(
        "huge pages from the first fault, with no budget or fragmentation",
        own_fault=lambda _: "huge",
        faults=(),
        budgeted=False,
        fragmented=False,
        zero_page=False,
        eager=True,
    ),
    "thp": Policy(
        "Linux's huge faults and khugepaged",
        "thp",
        own_fault=lambda _: "huge",
        faults=("huge", "base"),
    ),
    "trident": Policy(
        "thp, but its faults and its scan try a 1GB page first",
        "trident",
        own_fault=lambda _: "huge",
        faults=("huge", "base"),
        start="process",
    ),
    "mthp": Policy("Linux's multi-size pages, of mthp.size", faults=("base",), mthp=True),
    "hugetlb": Policy(
        "explicit huge pages, reserved ahead, with no budget or fragmentation",
        faults=(),
        budgeted=False,
        fragmented=False,
        hugetlb=True,
    ),
    "reservation": _reserving(
        "reserves a block at the first fault, and promotes it in place when it is full",
        threshold=lambda _: 512,
    ),
    "quicksilver": _reserving(
        "reserves, promotes in place at a threshold, and evacuates idle reservations",
        "quicksilver",
        _quicksilver,
        threshold=lambda config: config.quicksilver.threshold,
        start="process",
    ),
    "ingens": Policy("promotes regions that are mostly mapped", "ingens", _group("ingens")),
    "hawkeye": _hawkeye("promotes by scans of accessed bits", "hawkeye"),
    "hawkeye-pmu": _hawkeye("hawkeye, choosing the process by its walk cycles", "hawkeye-pmu"),
    "pcc": Policy("promotes what the PCC ranks highest", "pcc"),
    "pcc-adaptive": Policy(
        "promotes when the walks repay the copy, and swaps for better regions",
        "pcc-adaptive",
        _group("adaptive"),
        start="process",
    ),
    "pcc-reservation": _reserving(
        "reserves, and promotes what the PCC ranks highest in place", "pcc-reservation"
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


def found_in(folder: Path) -> dict[str, Policy]:
    """The policies in the folder's C files that POLICIES does not mention.

    The first sentence of a file's opening comment is its summary.
    """
    known = {policy.driver for policy in POLICIES.values()}
    found: dict[str, Policy] = {}
    for text in map(Path.read_text, sorted(folder.glob("*.c"))):
        opening = re.search(r"/\*(.*?)(?:\.\s|\*/)", text, re.DOTALL)
        summary = " ".join(opening[1].replace("*", " ").split()) if opening else ""
        names = re.findall(r'struct pcc_policy \w+ = \{[^}]*?\.name = "(.+?)"', text)
        found |= {n: Policy(summary, n, undeclared=True) for n in names if n not in known}
    return found


POLICIES |= found_in(SOURCES / "guest-kernel/src/mm/pcc/policies")


def find(name: str) -> Policy:
    """Finds a shipped policy by its name, or a user's own by its path."""
    path = Path(name).expanduser()
    if path.suffix.lower() == ".csv":
        return Policy("a list of regions and times", "replay", steps=path)
    if path.suffix in (".c", ".ko"):
        hooked = path.is_file() and _FAULT_HOOK.search(path.read_bytes())
        start = "process" if hooked else "region"
        return Policy("your own", "module", start=start, undeclared=True, module=path)
    if "/" in name or path.suffix:
        raise PccsimError(f"--policy {name}: a policy's file must be .c, .ko or .csv")
    if name not in POLICIES:
        raise unknown("policy", name, POLICIES)
    return POLICIES[name]


def check_fault(config: Config) -> None:
    policy, fault = find(config.policy), config.os.fault
    if fault and policy.faults and fault not in policy.faults:
        raise PccsimError(
            f"the policy {label(config.policy)} cannot work with os.fault={fault}; "
            f"it needs os.fault={' or '.join(policy.faults)}"
        )
    if policy.giant_pages(config) and fault == "reserve":
        raise PccsimError("os.giant_pages cannot work with os.fault=reserve; leave one out")
    if fault not in (None, "huge") and config.hawkeye.huge_faults:
        raise PccsimError(f"hawkeye.huge_faults cannot work with os.fault={fault}; leave one out")


def label(name: str) -> str:
    """What tables and folders call a policy, which may have been given as a path."""
    return Path(name).name
