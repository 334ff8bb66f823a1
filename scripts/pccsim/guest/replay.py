"""Makes the list of promotions and demotions for a policy that follows one.

The list comes from a user's CSV file, or from a profile of a base run.
"""

import csv
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from pccsim.config.settings import Config
from pccsim.guest import list_files
from pccsim.support.errors import PccsimError
from pccsim.support.units import HUGE_PAGE, NUMBER, amount_in_bytes, parse_count

MAX_STEPS = 65536
_MAX_GAP = 0xFFFF
_TICKS = 30
_ACTIONS = ("promote", "demote")


class Step(NamedTuple):
    tick: int
    address: int
    workload: int = 0
    demote: bool = False


def _tick(time: int, config: Config) -> int:
    return max(-(-time * _TICKS // config.pcc.interval), 1)


def _time(text: str) -> int:
    if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise ValueError(f"{text!r} may be a fraction or thousands; leave the point out")
    # R and spreadsheets write 100000 as 1e+05.
    has_exponent = re.fullmatch(NUMBER + r"[eE]\+?[0-9]{1,2}", text)
    return parse_count(f"{Decimal(text):f}" if has_exponent else text)


def _step(row: dict[str, str], config: Config) -> Step:
    if not re.fullmatch(r"0[xX][0-9a-fA-F]+|0|[1-9][0-9]*", row["address"]):
        raise ValueError(f"{row['address']!r} is not an address, such as 0x200000")
    address, workload = int(row["address"], 0), parse_count(row.get("workload", 0))
    action = row.get("action", "promote").lower()
    if address % HUGE_PAGE or not 0 <= address < (1 << 47) - HUGE_PAGE:
        raise ValueError(f"{row['address']} is not the start of a 2MB region of user memory")
    if not 0 <= workload < len(config.workloads):
        raise ValueError(f"the run has no workload {workload}")
    if action not in _ACTIONS:
        raise ValueError(f"the action must be promote or demote, not {action!r}")
    return Step(_tick(_time(row["time"]), config), address, workload, action == "demote")


def read(path: Path, config: Config) -> list[Step]:
    """Returns the steps in order of time, and in the file's order within one tick."""
    steps: list[Step] = []
    for place, row in list_files.rows(path):
        try:
            steps.append(_step(row, config))
        except ValueError as error:
            raise PccsimError(f"{place}: {error}") from None
    if not 1 <= len(steps) <= MAX_STEPS:
        raise PccsimError(f"{path} must list 1 to {MAX_STEPS} regions")
    steps.sort(key=lambda step: step.tick)
    ticks = [0, *(step.tick for step in steps)]
    if max(map(int.__sub__, ticks[1:], ticks)) > _MAX_GAP:
        raise PccsimError(f"{path} has a gap of over {_MAX_GAP // _TICKS} times pcc.interval")
    return steps


def from_profile(
    config: Config, walks: Path, regions: dict[tuple[int, int], int], footprint: int
) -> list[Step]:
    """The regions with the most walks in a base run.

    `regions` gives the workload of each root and address that can be promoted.
    """
    totals: Counter[tuple[int, int]] = Counter()
    mapped_by: dict[tuple[int, int], int] = {}
    with walks.open() as stream:
        for row in csv.DictReader(stream):
            if (region := (int(row["root"]), int(row["address"]))) in regions:
                totals[region] += int(row["walks"])
                mapped_by.setdefault(region, int(row["end"]))
    if config.workloads[0].region == "markers":
        # Everything is mapped by the first marker, and the driver stops when the budget is spent.
        return [Step(1, region[1], regions[region]) for region, _ in totals.most_common(MAX_STEPS)]
    fit = amount_in_bytes(config.os.budget or "100%", footprint) // HUGE_PAGE
    best = totals.most_common(min(fit, MAX_STEPS))
    steps = [Step(_tick(mapped_by[r], config), r[1], regions[r]) for r, _ in best]
    return sorted(steps, key=lambda step: step.tick)
