"""Computes the shared metrics, from the engine's counters and the guest kernel's own files.

schema/metrics.py declares each of them, with its unit and its meaning.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.features import Metrics, Setup
from pccsim.features.base import Figures
from pccsim.guest.report import Reading, Readings, Status, pieces
from pccsim.guest.script import DRIVER, VMSTAT
from pccsim.jobs.measuring import PAGE_WORK
from pccsim.results.run import Array, Core, Mark, Node, Process, Program, UserCounts
from pccsim.runs import area
from pccsim.schema.metrics import Counters, needs_of
from pccsim.schema.outcome import Counts, Outcome

_NO_LIMIT = (1 << 64) - 1
_ARRAY = re.compile(r"^array (\w+) (0x[0-9a-f]+) (\d+)$", re.MULTILINE)
_MAX_ARRAYS = 1000


def footprints(config: Config, begin: Reading, end: Reading) -> list[int]:
    """Each workload's resident bytes when measuring starts, or its peak if that is at exec."""
    if config.whole_program:
        return [workload["peak_bytes"] for workload in end.workloads()]
    return [workload["resident_bytes"] for workload in begin.workloads()]


class Measurement:
    """All that is known of one region of interest. Each method gives a part of the result."""

    def __init__(self, setup: Setup, outcome: Outcome, out: Path, abilities: Iterable[str]) -> None:
        self._setup, self._outcome, self._roi, self._out = setup, outcome, outcome.measured, out
        self._abilities = set(abilities).union(*(each.abilities() for each in setup.features))
        self.seen = Readings(out)
        self._pids = Status.read(out).pids

    def _possible(self, counts: Counts) -> Counts:
        """Leaves out what this run cannot measure, which would read as zero."""
        return {n: c for n, c in counts.items() if self._abilities.issuperset(needs_of(Metrics, n))}

    def _measured(self, counters: Counters) -> Counts:
        return self._possible(counters.model_dump())

    def cores(self) -> list[Core]:
        taken = self.seen.growth(lambda r: {str(n): each for n, each in enumerate(r.interrupts())})
        return [
            Core(**self._measured(counters), interrupts=taken[str(number)])
            for number, counters in enumerate(self._roi.cores)
        ]

    def nodes(self) -> list[Node]:
        return [Node(table_bytes=n) for n in self.seen.end.pairs(DRIVER + "table_bytes").values()]

    def marks(self) -> list[Mark]:
        return [Mark(**self._measured(m.counters), marker=m.marker) for m in self._roi.marks]

    def rounds(self) -> Counts:
        """The rounds are numbered as the event log numbers them."""
        return {str(n): time for n, time in enumerate(self._roi.rounds, self._roi.rounds_before)}

    def _arrays(self, index: int) -> dict[str, Array]:
        """Finds the arrays that a workload names in its output, and looks each up in smaps."""
        output = pieces(self._out / f"guest/out/stdout.{index}")
        named = (match for text in output if "array " in text for match in _ARRAY.findall(text))
        mappings = self.seen.end.huge_mappings(self._pids[index])
        arrays = {}
        for name, address, size in islice(named, _MAX_ARRAYS):
            first, last = int(address, 16), int(address, 16) + int(size)
            huge = sum(n for start, end, n in mappings if start < last and end > first)
            arrays[name] = Array(address=first, bytes=int(size), huge_bytes=huge)
        return arrays

    def _user_counts(self, counters: Counters, estimated_cycles: int | None) -> Counts:
        found = self._measured(counters)
        if estimated_cycles is not None:
            found["user_cycles"] = estimated_cycles
        return {name: count for name, count in found.items() if name in UserCounts.model_fields}

    def _process(self, index: int) -> Process:
        (modelled,) = (each for each in self._roi.workloads if each.index == index)
        sampling = self._outcome.sampling
        estimate = (sampling.workloads or {}).get(str(index)) if sampling else None
        own = self._user_counts(modelled.counters, estimate.user_cycles if estimate else None)
        at_end = self.seen.end.workloads()[index]
        grown = self.seen.growth(lambda reading: reading.workloads()[index])
        roots = sorted({each.root for each in self._roi.promotable if each.workload == index})
        return Process(
            workload=self._setup.config.workloads[index].name,
            pid=self._pids[index],
            root=at_end["root"],
            roots=roots or None,
            promotions=grown["promotions"],
            demotions=grown["demotions"],
            footprint_bytes=footprints(self._setup.config, self.seen.begin, self.seen.end)[index],
            resident_bytes=at_end["resident_bytes"],
            huge_bytes=at_end["huge_bytes"],
            peak_resident_bytes=at_end["peak_bytes"],
            # A round that is under way as the ROI ends may still add a page.
            peak_huge_bytes=max(modelled.huge.peak_huge_bytes, at_end["huge_bytes"]),
            mean_huge_bytes=modelled.huge.mean_huge_bytes,
            arrays=self._arrays(index),
        ).model_copy(update=own)

    def processes(self) -> list[Process]:
        return [self._process(index) for index in self._pids]

    def programs(self) -> list[Program]:
        sampling, found = self._outcome.sampling, []
        estimates = (sampling.programs if sampling else None) or {}
        for each in self._roi.programs:
            own = self._user_counts(each.counters, estimates.get(str(each.id)))
            found.append(Program(id=each.id, workload=each.workload, name=each.name, **own))
        return found

    def _page_work(self) -> Figures:
        """These count from the workloads' start, since huge faults come while they load."""
        vmstat = self.seen.since_start(lambda reading: reading.pairs(VMSTAT))
        scanned = vmstat["compact_migrate_scanned"] + vmstat["compact_free_scanned"]
        return {
            **self.seen.since_start(lambda reading: {n: reading.driver(n) for n in PAGE_WORK}),
            "compaction_scanned_pages": scanned,
            "compaction_successes": vmstat["compact_success"],
        }

    def _memory(self, processes: Sequence[Process]) -> Figures:
        huge, limit = (
            sum(each.huge_bytes for each in processes),
            self.seen.end.driver("limit_bytes"),
        )
        budgeted = limit != _NO_LIMIT and self._setup.policy.obeys("os.budget")
        summed = ("footprint_bytes", "resident_bytes", "peak_resident_bytes", "huge_bytes")
        return {
            **{name: sum(getattr(process, name) for process in processes) for name in summed},
            "peak_huge_bytes": max(self._roi.huge.peak_huge_bytes, huge),
            "mean_huge_bytes": self._roi.huge.mean_huge_bytes,
            "budget_bytes": limit if budgeted else None,
        }

    def totals(self, processes: Sequence[Process], base_footprint: int | None) -> Metrics:
        driver = self.seen.driver
        found: Figures = {
            **self._possible(self._roi.total() | self._roi.fault_times),
            **self._outcome.timing,
            **self._page_work(),
            **self._memory(processes),
            "interrupts": sum(core.interrupts for core in self.cores()),
            "rounds": driver["rounds"],
            "promotions": sum(driver[f"{by}promotions"] for by in ("", "khugepaged_", "fault_")),
            "failed_promotions": driver["promotions_tried"] - driver["promotions"],
            "demotions": driver["demotions"],
            "base_footprint_bytes": base_footprint,
            "compaction_stalls": self.seen.vmstat["compact_stall"],
        }
        if self._outcome.sampling:
            from pccsim.sampling import requests  # it imports NumPy

            found |= requests.latencies(self._roi, self._outcome.timing)
        # If no sampled window met a walk, what walks cost is not known.
        if found.get("walk_cycles") == 0 < found["walks"]:
            del found["walk_cycles"]
        # With more cores, a policy's cycles overlap the workload's and cannot be taken out.
        if "cycles" in found and len(self._roi.cores) == 1:
            spent = found.get("policy_cycles", 0) + found.get("scan_cycles", 0)
            found["cycles_without_policy"] = found["cycles"] - spent
        for feature in self._setup.features:
            found |= feature.measure(self.seen, self._roi, found)
        metrics = Metrics(**found)
        return metrics.model_copy(update=area.estimates(self._setup, metrics))
