"""Estimates the cycles of a client's requests, from the work that was counted in each."""

import numpy as np

from pccsim.sampling.work import KINDS, Counts
from pccsim.schema.outcome import RoiReport

_PERCENTILES = {"median": 50, "p99": 99, "longest": 100}


def latencies(roi: RoiReport, timing: Counts) -> dict[str, int]:
    """Each kind of work costs what it did on average over the run."""
    if not roi.requests:
        return {}
    exact, groups = roi.total(), np.array(roi.requests)
    rates = [kind.cycles(timing) / max(exact[kind.units], 1) for kind in KINDS]
    counts, work = groups[:, 0], groups[:, 1:]
    cycles = work @ rates / counts
    order = np.argsort(cycles)
    reached = 100 * np.cumsum(counts[order])
    return {
        f"{name}_request_cycles": round(cycles[order][reached >= percent * counts.sum()][0])
        for name, percent in _PERCENTILES.items()
    }
