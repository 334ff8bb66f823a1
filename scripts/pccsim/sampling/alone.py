"""The sampled engine that needs no QEMU: gem5's atomic CPU runs the guest between windows."""

import json
from pathlib import Path

from pccsim.engines.base import Plan
from pccsim.engines.gem5 import Gem5Engine
from pccsim.sampling import code, elapsed
from pccsim.sampling.estimate import Course, Estimator
from pccsim.sampling.work import USER, Timed
from pccsim.schema.outcome import Outcome
from pccsim.support.errors import PccsimError

_FEWEST_WINDOWS = 10


class AloneEngine(Gem5Engine):
    def simulate(self, plan: Plan, out: Path) -> Outcome:
        outcome = super().simulate(plan, out)
        if not (outcome.roi and (out / "windows.json").exists()):
            return outcome
        exact, windows = outcome.roi.total(), []
        for record in json.loads((out / "windows.json").read_text()):
            first, end = record.pop("period")
            windows.append(Timed(**record, weight=max(min(end, exact[record["work"]]) - first, 0)))
        count = sum(w.work == USER.units and bool(w.counts.get(w.work)) for w in windows)
        if count < _FEWEST_WINDOWS:
            raise PccsimError(
                f"the region of interest held {count} windows, and an estimate needs "
                f"{_FEWEST_WINDOWS}; lower sample.period, or run without --sample"
            )
        ran = code.profile(json.loads((out / "code.json").read_text()))
        estimator = Estimator(windows, Course(outcome.roi, ran, elapsed.read(out / "wakeups")))
        outcome.timing = estimator.totals()
        outcome.sampling = estimator.sampling(outcome.timing, "gem5")
        return outcome
