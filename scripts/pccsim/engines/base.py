"""What an engine is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pccsim.config.settings import Config
from pccsim.guest.boot import Boot
from pccsim.guest.job import Job

Json = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    config: Config
    boot: Boot
    job: Job
    title: str | None
    """Names the run in the progress display, if it is to be shown."""
    gdb: Path | None = None
    """A socket on which to wait for a debugger before the guest runs."""
    terminal: Path | None = None
    """A socket for the guest's serial port."""

    @property
    def attended(self) -> bool:
        return bool(self.gdb or self.terminal)


class Engine(Protocol):
    def provenance(self) -> Json:
        """Builds what the engine needs, and says exactly what that is."""

    def simulate(self, plan: Plan, out: Path) -> Json:
        """Runs the job in `out`, where it leaves console.log and guest/out.

        Returns `status` (done or panic), `region` (the model's report, or None) and `host`
        (what it cost). An engine with timing adds `timing`, and a sampled run `sampling`.
        """

    def measures(self, config: Config, counter: str) -> bool:
        """Whether one of the model's counters means anything in this run."""
