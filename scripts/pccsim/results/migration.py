"""Brings what an earlier release stored into today's form. Nothing else knows the older forms.

The stored files are never changed.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from pccsim.features import Config

Json = dict[str, Any]
_HUGE_FAULTS = "hawkeye.huge_faults"
RETIRED = (_HUGE_FAULTS,)
"""The settings that a study file may still give."""


def settings(values: Mapping[str, Any]) -> Json:
    """For one point of a study. A policy's own switch for huge faults became os.fault."""
    now = {name: value for name, value in values.items() if name not in RETIRED}
    is_on = str(values.get(_HUGE_FAULTS)).lower() in ("true", "1", "yes", "on")
    if is_on and str(values.get("policy")).startswith("hawkeye"):
        now.setdefault("os.fault", "huge")
    return now


def _table(parent: Json, name: str) -> Json:
    """Damage is left for the check of types to report."""
    table = parent.get(name)
    return table if isinstance(table, dict) else {}


def _config(config: Json) -> None:
    # These had no setting, and their defaults are now other than what was done.
    _table(config, "os").setdefault("tuning", "paper")
    _table(config, "os").setdefault("huge_files", False)
    _table(config, "machine").setdefault("pcid", False)
    _table(config, "machine").setdefault("isa", "v1")
    if _table(config, "sample").get("enabled"):
        config["sample"].setdefault("method", "gem5")
        config["sample"].setdefault("pace", False)
    huge_faults = _table(config, "hawkeye").pop("huge_faults", None)
    if fault := settings({"policy": config.get("policy"), _HUGE_FAULTS: huge_faults}).get(
        "os.fault"
    ):
        _table(config, "os")["fault"] = fault
    # pcc-adaptive had 4KB faults until there were dense ones, and their os.padding.
    if config.get("policy") == "pcc-adaptive" and "padding" not in (os := _table(config, "os")):
        os["fault"] = os.get("fault") or "base"
    # These are the settings of a policy whose file has since left the clone.
    for name in config.keys() - Config.model_fields.keys():
        if isinstance(config[name], dict):
            del config[name]


def _sampling(sampling: Json, processes: list[Json]) -> None:
    sampling.setdefault("method", "gem5")
    # Estimates were made for address spaces, and a workload was its first process.
    if "workloads" not in sampling and (spaces := _table(sampling, "spaces")):
        roots = (str(process.get("root")) for process in processes)
        sampling["workloads"] = {str(n): spaces[r] for n, r in enumerate(roots) if r in spaces}


def result(stored: Json) -> Json:
    """For result.json. Figures that are no longer written are kept, under their own names."""
    data = deepcopy(stored)
    _config(_table(data, "config"))
    if sampling := _table(data, "sampling"):
        _sampling(sampling, data.get("processes", []))
    return data


def outcome(stored: Json, first_round: int) -> Json:
    """For engine.json. The driver's count of rounds stands in for the model's."""
    return stored | {"region": {"rounds_before": first_round} | stored["region"]}
