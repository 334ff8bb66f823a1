"""Reads the two files that SimPoint writes: its chosen intervals, and their weights."""

from pathlib import Path

from pccsim.config.settings import MAX_WINDOWS
from pccsim.support import textfiles
from pccsim.support.errors import PccsimError


def _by_cluster(path: Path, what: str) -> dict[int, float]:
    values: dict[int, float] = {}
    for place, words in textfiles.rows(path):
        try:
            text, cluster = words
            value = float(text) if what == "WEIGHT" else int(text)
            if int(cluster) in values or not 0 <= value < 1 << 60:
                raise ValueError
        except ValueError:
            raise PccsimError(f"{place} must be {what} CLUSTER, and name a new cluster") from None
        values[int(cluster)] = value
    return values


def read(simpoints: Path, weights: Path) -> list[tuple[int, float]]:
    """Each chosen interval's number and its weight, in order. The weights sum to 1."""
    intervals, shares = _by_cluster(simpoints, "INTERVAL"), _by_cluster(weights, "WEIGHT")
    if set(intervals) != set(shares) or not 1 <= len(shares) <= MAX_WINDOWS // 2:
        raise PccsimError(
            f"{simpoints} and {weights} must name the same 1 to {MAX_WINDOWS // 2} clusters"
        )
    total = sum(shares.values())
    if abs(total - 1) > 0.01:
        raise PccsimError(f"the weights in {weights} sum to {total:.3f}, and must sum to 1")
    return sorted((int(intervals[c]), share / total) for c, share in shares.items() if share)
