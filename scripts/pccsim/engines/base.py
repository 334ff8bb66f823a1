"""The interface that gem5, QEMU and the sampler that combines them all have."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pccsim.config.settings import Config
from pccsim.features import Setup
from pccsim.guest.boot import Boot
from pccsim.guest.script import Job
from pccsim.jobs.job import boot, build
from pccsim.schema.outcome import Outcome


@dataclass(frozen=True)
class Plan:
    """All that an engine needs for one simulation."""

    config: Config
    boot: Boot
    job: Job
    title: str | None
    """What the progress display calls the run. With None, no progress is shown."""
    gdb: Path | None = None
    """A socket on which to wait for a debugger before the guest runs."""
    terminal: Path | None = None
    """A socket for the guest's serial port."""
    instructions: int = 0
    """The length of the region of interest, if an earlier run has found it."""

    @classmethod
    def of(cls, config: Config, title: str | None) -> "Plan":
        """For a run that needs no base run, and no file of the user's for its policy."""
        setup = Setup(config)
        return cls(config, boot(setup), build(setup), title)

    @property
    def interactive(self) -> bool:
        return bool(self.gdb or self.terminal)

    @property
    def guest_identity(self) -> dict[str, object]:
        """What must be the same for a saved guest to be restored."""
        return self.boot.identity(self.config.machine.core.mhz * 1000)


class Engine(Protocol):
    def provenance(self) -> dict[str, str]:
        """Builds what the engine needs, and returns the versions and hashes of it."""

    def simulate(self, plan: Plan, out: Path) -> Outcome:
        """Runs the job in `out`, where it leaves console.log and guest/out."""

    def abilities(self, config: Config) -> list[str]:
        """The needs in model/counters.def that it meets in this run."""
