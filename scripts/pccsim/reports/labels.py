"""The words that a figure shows for a column of a study's table, and for its values."""

from collections.abc import Mapping
from functools import cache

from pccsim.config.declarations import settings_of
from pccsim.features import Config, Metrics
from pccsim.schema.metrics import Derived
from pccsim.studies.table import text_of

_TITLES = {
    "all_walk_rate": "Walks and prefetches\n(% of accesses)",
    "cycles": "Elapsed time (cycles)",
    "cycles_per_walk": "Time of a walk (cycles)",
    "huge_share": "Footprint in huge pages (%)",
    "label": "",
    "os.budget": "Huge-page budget",
    "os.fragmentation": "Fragmentation (share of free 2MB blocks)",
    "os.mem_bind": "NUMA node that memory is bound to",
    "os.page_tables": "Placement of page tables",
    "os.promotion_policy": "Order of promotion",
    "peak_bloat_bytes": "Resident memory beyond base's (bytes)",
    "peak_huge_bytes": "Memory in huge pages at the peak (bytes)",
    "pcc_area_mm2": "Estimated area of the PCC (mm²)",
    "pcc.entries": "PCC size (entries)",
    "pcc.interval": "Time between PCC dumps",
    "remote_leaf_share": "Remote leaf reads (%)",
    "removable_walks_removed": "Removable walks removed (%)",
    "share_of_ideal": "Speed (% of ideal's)",
    "speedup": "Speedup over base (times)",
    "speedup_without_policy": "Speedup without the\npolicy's cycles (times)",
    "translation_area_mm2": "Estimated area (mm²)",
    "translation_energy_nj": "Estimated energy (nJ)",
    "vm.host_pages": "The host's pages",
    "walk_cycle_share": "Walker busy (% of user cycles)",
    "walk_rate": "Page walks (% of accesses)",
}
_ACRONYMS = ("pcc", "tlb", "l1", "l2", "l3", "vm", "mmu")
# Their values speak for themselves.
_UNNAMED = ("label", "policy", "workload", "graph", "machine")
_VALUES = {"os.promotion_policy": {"0": "round-robin", "1": "highest frequency"}}


@cache
def unit(column: str) -> str:
    if field := (Metrics.model_fields | Derived.model_fields).get(column):
        notes = field.json_schema_extra
        return str(notes["unit"]) if isinstance(notes, dict) else ""
    return next((each.unit for each in settings_of(Config.defaults()) if each.name == column), "")


def words(column: str) -> str:
    plain = column.removeprefix("machine.").removeprefix("os.").replace(".", " ").replace("_", " ")
    return " ".join(w.upper() if w in _ACRONYMS else w for w in plain.split())


def title(column: str) -> str:
    """A column with no title of its own is named by its words, and its unit."""
    if column.startswith("process") and "." in column:
        column = column.partition(".")[2]
    if column in _TITLES:
        return _TITLES[column]
    text, measure = words(column), unit(column).replace("share", "%")
    return text[:1].upper() + text[1:] + f" ({measure})" * (measure not in text)


def value(column: str | None, given: object) -> str:
    if isinstance(given, float):
        return f"{given:.6g}"
    return _VALUES.get(column or "", {}).get(str(given), str(given))


def in_words(values: Mapping[str, object]) -> str:
    """Where a run lies on a study's axes, as in "pcc, PCC entries 32, budget 4%"."""
    parts = []
    for name, given in values.items():
        if isinstance(given, bool):
            parts.append(f"{'with' if given else 'without'} {words(name)}")
        else:
            text = value(name, text_of(given))
            parts.append(text if name in _UNNAMED else f"{words(name)} {text}")
    return ", ".join(parts) or "the run"
