"""The sampler, which stands for PEBS and IBS, and whose timer wakes a scanner such as DAMON."""

from math import ceil
from typing import Any

from pccsim.config import settings
from pccsim.config.settings import TICKS_PER_INTERVAL
from pccsim.config.values import RUN, WINDOW, Count, Group, setting
from pccsim.features.base import Feature, Figures, Unread
from pccsim.guest.report import Readings
from pccsim.schema import metrics
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError

_KINDS = {"pebs": 1, "ibs": 2}
_PARTS_OF_A_TICK = 1000
# Linux's perf allows 100,000 interrupts a second. A core can do about so much in that 10 µs.
_LEAST_GAP = {"misses": 1000, "accesses": 1000, "instructions": 10_000, "ns": 10_000}


class Pebs(Group):
    period: Count = setting(RUN, 199, "misses", (1, (1 << 32) - 1))
    """PEBS records one in so many of the loads and stores that miss the L2 TLB."""
    buffer: Count = setting(RUN, 341, "records", (1, 4096))
    """PEBS interrupts once so many records are waiting. The default is what Linux's 64KiB hold."""
    assist_ns: Count = setting(WINDOW, 250, "ns", (0, 1_000_000))
    """How long each record stalls the core."""


class Ibs(Group):
    period: Count = setting(RUN, 250_000, "instructions", (1, (1 << 32) - 1))
    """IBS records one in so many user instructions, and interrupts for each."""


class Settings(settings.Config):
    pebs: Pebs = Pebs()
    ibs: Ibs = Ibs()


class Metrics(metrics.Metrics):
    assist_cycles: int | None = optional("cycles")
    """The part of `user_cycles` for which PEBS stalled a core to write its records. On the O3 CPU,
    work that was under way hides some of it."""


class Samplers(Feature):
    SETTINGS, METRICS = Settings, Metrics
    POLICY_ONLY = RESET = ("pebs.", "ibs.")
    config: Settings

    def _gap(self) -> tuple[str, float, str] | None:
        """What sets the distance between two interrupts, that distance, and its unit."""
        config, policy = self.config, self.policy
        if policy.sampler == "pebs":
            return "pebs.period or pebs.buffer", config.pebs.period * config.pebs.buffer, "misses"
        if policy.sampler == "ibs":
            return "ibs.period", config.ibs.period, "instructions"
        if not policy.pulse:
            return None
        name = next((t.setting for t in policy.tunables if t.variable == policy.pulse), "the pulse")
        unit = "ns" if config.pcc.clock == "time" else "accesses"
        return f"{name} or pcc.interval", config.pcc.interval * self._pulse, unit

    @property
    def _pulse(self) -> float:
        """The time between two pulses, in intervals."""
        parts = self.policy.values.get(self.policy.pulse, _PARTS_OF_A_TICK)
        return max(parts, 1) / _PARTS_OF_A_TICK / TICKS_PER_INTERVAL

    def least_interval(self) -> int:
        return ceil(_LEAST_GAP["accesses"] / self._pulse) if self.policy.pulse else 0

    def check(self) -> None:
        if self.policy.sampler and self.config.tracker.file:
            raise PccsimError(f"tracker.file and {self.policy.sampler} both count walks; give one")
        if found := self._gap():
            name, gap, unit = found
            if round(gap) < _LEAST_GAP[unit]:
                raise PccsimError(
                    f"an interrupt every {gap:,.0f} {unit} would flood the guest; "
                    f"raise {name} until they are {_LEAST_GAP[unit]:,} {unit} apart"
                )

    def unread(self) -> Unread:
        for kind in _KINDS.keys() - {self.policy.sampler}:
            yield (f"{kind}.",), f"the run does not sample with {kind.upper()}"
        if self.policy.sampler == "pebs" and self.config.cpu == "atomic":
            yield ("pebs.assist_ns",), "the run has no timing"

    def hardware(self) -> dict[str, Any]:
        return {"pebs": {"assist_ns": self.config.pebs.assist_ns}}

    def tunables(self) -> dict[str, int | None]:
        kind, pebs = self.policy.sampler, self.config.pebs
        if not kind:
            return {}
        period, records = (
            (pebs.period, pebs.buffer) if kind == "pebs" else (self.config.ibs.period, 1)
        )
        return {"sampler": _KINDS[kind], "sampler_period": period, "sampler_records": records}

    def abilities(self) -> list[str]:
        return ["sampler"] if self.policy.sampler or self.policy.pulse else []

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        if self.policy.sampler != "pebs" or "cycles" not in found:
            return {}
        each = self.config.pebs.assist_ns * self.config.machine.core.mhz / 1000
        own = {"assist_cycles": round((found["samples"] + found["samples_lost"]) * each)}
        if "cycles_without_policy" in found:
            own["cycles_without_policy"] = found["cycles_without_policy"] - own["assist_cycles"]
        return own
