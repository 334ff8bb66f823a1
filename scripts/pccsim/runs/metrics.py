"""A region's figures, from the engine's counters and the guest's own files."""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path

from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.guest.report import Snapshot, Status, pieces

_NO_LIMIT = (1 << 64) - 1
_FROM_VMSTAT = {
    "faults": "pgfault",
    "huge_faults": "thp_fault_alloc",
    "huge_fault_fallbacks": "thp_fault_fallback",
    "compaction_stalls": "compact_stall",
}
_PER_PROCESS = re.compile(
    r"instructions|accesses|l1_misses|l2_hits|walks|walks_..|walk_\w+|user_\w+"
)
_ARRAY = re.compile(r"^array (\w+) (0x[0-9a-f]+) (\d+)$", re.MULTILINE)
_MAX_ARRAYS = 1000


def footprints(config: Config, begin: Snapshot, end: Snapshot) -> list[int]:
    """Each workload's resident bytes at the region's start, or a whole program's peak."""
    if config.whole_program:
        return [workload["peak_bytes"] for workload in end.workloads()]
    return [workload["resident_bytes"] for workload in begin.workloads()]


class Region:
    def __init__(
        self, config: Config, outcome: Json, out: Path, measures: Callable[[str], bool]
    ) -> None:
        self._config, self._outcome, self._out = config, outcome, out
        self._measures = measures
        begins, ends = Snapshot.series(out, "begin"), Snapshot.series(out, "end")
        self._parts = list(zip(begins, ends, strict=True))
        self._begin, self._end = begins[0], ends[-1]
        self._pids = Status.read(out).pids

    def _kept(self, counters: Json) -> Json:
        return {name: value for name, value in counters.items() if self._measures(name)}

    def _growth(self, read: Callable[[Snapshot], Mapping[str, int]]) -> dict[str, int]:
        """How much the guest's own counts grew, over all parts of the region."""
        grown: dict[str, int] = {}
        for begin, end in self._parts:
            before = read(begin)
            for name, count in read(end).items():
                grown[name] = grown.get(name, 0) + count - before[name]
        return grown

    def cores(self) -> list[Json]:
        interrupts = self._growth(lambda s: {str(n): each for n, each in enumerate(s.interrupts())})
        return [
            {**self._kept(counters), "interrupts": interrupts[str(number)]}
            for number, counters in enumerate(self._outcome["region"]["cores"])
        ]

    def driver(self) -> dict[str, int]:
        return self._growth(Snapshot.driver_counters)

    def marks(self) -> list[Json]:
        """Counts since the region's start, at each work marker within it."""
        marks = self._outcome["region"]["marks"]
        return [{"marker": mark["marker"], **self._kept(mark["counters"])} for mark in marks]

    def tracker(self) -> dict[str, int]:
        return dict(self._outcome["region"]["tracker"])

    def rounds(self) -> dict[str, int]:
        """The region's user accesses at the start of each round, by the event log's numbers."""
        first = self._begin.driver("stats/rounds")
        return {str(n): time for n, time in enumerate(self._outcome["region"]["rounds"], first)}

    def _arrays(self, index: int) -> Json:
        """The huge bytes of each array that a workload names, as smaps has them."""
        output = pieces(self._out / f"guest/out/stdout.{index}")
        named = (match for text in output if "array " in text for match in _ARRAY.findall(text))
        mappings = self._end.huge_mappings(self._pids[index])
        arrays = {}
        for name, address, size in islice(named, _MAX_ARRAYS):
            first, last = int(address, 16), int(address, 16) + int(size)
            huge = sum(n for start, end, n in mappings if start < last and end > first)
            arrays[name] = {"address": first, "bytes": int(size), "huge_bytes": huge}
        return arrays

    def _process(self, index: int) -> Json:
        """A workload's whole tree of processes. `pid` and `root` are those of the one held."""
        region, kernels = self._outcome["region"], self._end.workloads()[index]
        (modelled,) = (each for each in region["workloads"] if each["index"] == index)
        counters = self._kept(modelled["counters"])
        if estimate := self._outcome.get("sampling", {}).get("workloads", {}).get(str(index)):
            counters["user_cycles"] = estimate["user_cycles"]
        grown = self._growth(lambda snapshot: snapshot.workloads()[index])
        roots = sorted({root for owner, root, _, _ in region["promotable"] if owner == index})
        return {
            "workload": self._config.workloads[index].name,
            "pid": self._pids[index],
            "root": kernels["root"],
            **({"roots": roots} if roots else {}),
            **{name: n for name, n in counters.items() if _PER_PROCESS.fullmatch(name)},
            "footprint_bytes": footprints(self._config, self._begin, self._end)[index],
            "resident_bytes": kernels["resident_bytes"],
            "peak_resident_bytes": kernels["peak_bytes"],
            "huge_bytes": kernels["huge_bytes"],
            **modelled["huge"],
            "promotions": grown["promotions"],
            "demotions": grown["demotions"],
            "arrays": self._arrays(index),
        }

    def processes(self) -> list[Json]:
        return [self._process(index) for index in self._pids]

    def totals(self, processes: list[Json], base_footprint: int | None) -> Json:
        cores, driver = self.cores(), self.driver()
        totals: Json = {name: sum(core[name] for core in cores) for name in cores[0]}
        totals["promotions"] = driver["promotions"] + driver["khugepaged_promotions"]
        totals["demotions"] = driver["demotions"]
        totals["failed_promotions"] = driver["promotions_tried"] - driver["promotions"]
        totals["rounds"] = driver["rounds"]
        for name in ("footprint_bytes", "resident_bytes", "peak_resident_bytes", "huge_bytes"):
            totals[name] = sum(process[name] for process in processes)
        totals.update(self._outcome["region"]["huge"])
        if base_footprint is not None:
            totals["base_footprint_bytes"] = base_footprint
        limit = self._end.driver("limit_bytes")
        if limit != _NO_LIMIT and policies.find(self._config.policy).budgeted:
            totals["budget_bytes"] = limit
        totals["free_blocks_at_start"] = self._begin.driver("free_blocks")
        totals["pinned_blocks"] = self._begin.driver("pinned_blocks")
        grown = self._growth(lambda snapshot: snapshot.pairs("/proc/vmstat"))
        totals.update({ours: grown[name] for ours, name in _FROM_VMSTAT.items()})
        totals["faults_since_boot"] = self._end.pairs("/proc/vmstat")["pgfault"]
        totals.update(self._outcome.get("timing", {}))
        # If no window met a walk, what walks cost is not known.
        if totals.get("walk_cycles") == 0 < totals["walks"]:
            del totals["walk_cycles"]
        # With more cores, a policy's cycles overlap the workload's and cannot be taken out.
        if "cycles" in totals and len(cores) == 1:
            spent = totals["policy_cycles"] + totals["scan_cycles"]
            totals["cycles_without_policy"] = totals["cycles"] - spent
        return totals

    def event_log(self) -> str:
        return self._end.files["/proc/pcc_events"]
