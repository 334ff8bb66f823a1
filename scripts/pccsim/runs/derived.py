"""Computes the figures that are ratios of metrics, or that set a run against base and ideal."""

from statistics import mean

from pccsim.results.run import Run
from pccsim.runs.run_warnings import NOISE_WALKS
from pccsim.sampling.intervals import speedup_margin
from pccsim.schema.metrics import Derived, Metrics

# If ideal removes less than this share of base's walks, any part of what it removes is noise.
_LEAST_REMOVABLE = 0.05


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def _kernel_work(metrics: Metrics) -> int:
    accounts, units = ("kernel", "policy", "scan"), ("instructions", "string_accesses")
    return sum(getattr(metrics, f"{account}_{unit}") for account in accounts for unit in units)


def _later_phases(run: Run, name: str) -> list[int]:
    counts = [getattr(mark, name) for mark in run.marks]
    return [end - begin for begin, end in zip(counts[2::2], counts[3::2], strict=False)]


def _lag(run: Run, base: Run, ideal: Run) -> int | None:
    walks = (_later_phases(each, "walks") for each in (run, base, ideal))
    lags = [
        accesses * (ours - least) / (most - least)
        for accesses, ours, most, least in zip(_later_phases(run, "accesses"), *walks, strict=False)
        if most - least >= NOISE_WALKS
    ]
    return round(mean(lags)) if lags and run.config.whole_program else None


def derive(run: Run, base: Run | None, ideal: Run | None) -> Derived:
    """A figure is absent if the run, or the baseline that it needs, lacks a part of it."""
    ours = run.totals
    found = Derived(
        walk_rate=ratio(ours.walks, ours.accesses),
        all_walk_rate=ratio(ours.walks + (ours.plugin_walks or 0), ours.accesses),
        remote_leaf_share=ratio(ours.remote_leaf_reads, ours.walks),
        huge_share=ratio(ours.huge_bytes, ours.footprint_bytes),
        cycles_per_walk=ratio(ours.walk_cycles, ours.walks),
        walk_cycle_share=ratio(ours.walk_cycles, ours.user_cycles),
        cycles_ci95=run.sampling.cycles_ci95 if run.sampling else None,
    )
    if (share := ratio(ours.cycles_without_policy, ours.cycles)) is not None:
        found.overhead = 1 - share
    if not base:
        return found
    plain = base.totals
    found.bloat_bytes = ours.resident_bytes - plain.resident_bytes
    if None not in (ours.kernel_string_accesses, plain.kernel_string_accesses):
        found.own_work = _kernel_work(ours) - _kernel_work(plain)
    if ours.peak_resident_bytes is not None and plain.peak_resident_bytes is not None:
        found.peak_bloat_bytes = ours.peak_resident_bytes - plain.peak_resident_bytes
    found.speedup = ratio(plain.cycles, ours.cycles)
    found.speedup_ci95 = speedup_margin(base, run)
    found.speedup_without_policy = ratio(plain.cycles, ours.cycles_without_policy)
    if ideal:
        found.share_of_ideal = ratio(ideal.totals.cycles, ours.cycles)
        found.lag_accesses = _lag(run, base, ideal)
        removable = plain.walks - ideal.totals.walks
        if removable >= max(_LEAST_REMOVABLE * plain.walks, NOISE_WALKS):
            found.removable_walks_removed = (plain.walks - ours.walks) / removable
    return found
