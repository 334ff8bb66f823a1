"""Has QEMU keep gem5's time, and reads what it then found. qemu-ext/pacer.hh is the other half."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pccsim.sampling.code import IS_USERS, CodeRates
from pccsim.sampling.elapsed import Table
from pccsim.sampling.work import KINDS, all_work
from pccsim.schema.outcome import RoiReport

_PIECE_BYTES = 256
# Less than this share of the work does not make a core busy, and less sleep does not matter.
_NOTABLE = 0.01


def matters(roi: RoiReport) -> bool:
    """Whether the run's course depends on how fast its cores are."""
    exact = roi.total()
    busy = [all_work(core.model_dump()) > _NOTABLE * all_work(exact) for core in roi.cores]
    return sum(busy) > 1 or exact["sleep_cycles"] > _NOTABLE * all_work(exact)


def rates_file(rates: CodeRates) -> str:
    """Another pass may put the code in other frames, so this goes by virtual addresses."""
    rows, kinds = rates.exact, rates.exact["kind"].astype(int)
    units, cycles = rows["units"].astype(float), rows["units"] * rates.of_rows()
    string = np.array([kind.string for kind in KINDS])[kinds]
    user = IS_USERS[kinds]
    overall = cycles.sum() / units.sum()
    above, below = (np.bincount(2 * string + user, each, 4) for each in (cycles, units))
    lines = [" ".join(f"{a / b if b else overall:.4g}" for a, b in zip(above, below, strict=True))]
    keys, piece = np.unique(rows["pc"] // _PIECE_BYTES * 2 + string, return_inverse=True)
    each = np.bincount(piece, cycles) / np.bincount(piece, units)
    lines += (
        f"{key % 2} {key // 2 * _PIECE_BYTES} {rate:.4g}"
        for key, rate in zip(keys.tolist(), each, strict=True)
    )
    return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Paced:
    """The cycles that the paced pass charged to each core's work."""

    worked: Table
    on_path: Table
    """The part of that which decided the elapsed time."""
    spun: Table
    """The further time for which a core spun, waiting for another."""

    @classmethod
    def read(cls, file: Path, cores: int) -> "Paced":
        tables = json.loads(file.read_text())
        return cls(*(np.array(tables[n])[:cores, : len(KINDS)] for n in ("worked", "path", "spun")))

    def critical_path(self, work: Table) -> Table:
        """How much of each core's `work` lies on it."""
        return work * self.on_path / np.maximum(self.worked, 1)
