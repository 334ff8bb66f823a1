"""A server's client, which has a core of its own and is in no count, and its requests."""

from collections.abc import Iterator
from pathlib import Path

from pccsim.config import schedule
from pccsim.config.machine import MOST_CORES
from pccsim.features.base import Feature, Figures, Needs
from pccsim.guest.report import Readings
from pccsim.guest.script import DRIVER, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.errors import PccsimError
from pccsim.support.units import MILLION


class Metrics(metrics.Metrics):
    requests: int | None = optional("requests")
    """In a run with a client: the pairs of work markers in the ROI."""
    requests_per_second: int | None = optional("requests")
    """`requests` over the time that the server was busy, which is what it could serve flat out."""
    median_request_instructions: int | None = optional("instructions")
    """The server's median work for a request, with the kernel's and the policy's. Each load or
    store of a string instruction counts as an instruction."""
    p99_request_instructions: int | None = optional("instructions")
    """The 99th percentile. It and the median are rounded down by up to 1%."""
    longest_request_instructions: int | None = optional("instructions")
    """The most work for one request."""
    median_request_cycles: int | None = optional("cycles", "timing")
    """The median time that the server was busy during a request."""
    p99_request_cycles: int | None = optional("cycles", "timing")
    """The 99th percentile."""
    longest_request_cycles: int | None = optional("cycles", "timing")
    """The longest such time."""


class Client(Feature):
    METRICS = Metrics

    def implied(self) -> dict[str, object]:
        """Adds the client's core to those that the user and the schedule asked for."""
        config = self.config
        if not config.client:
            return {}
        spare = schedule.implied_settings(config)
        cores = spare.get("machine.cores", config.machine.cores)
        assert isinstance(cores, int)
        if config.machine.sockets > 1 or cores == MOST_CORES:
            raise PccsimError(
                f"--client adds a core, so it needs one socket and under {MOST_CORES} cores"
            )
        if cores > 1 and config.cpu != "atomic":
            raise PccsimError(
                "a run with --client can be timed only if the server and the policy have one core"
            )
        if config.workloads[0].skip or config.workloads[0].measure:
            raise PccsimError("--client decides when measuring ends, so leave skip and measure out")
        policys = config.os.promotion_core
        return {
            "machine.cores": cores + 1,
            "os.cpu_bind": spare.get("os.cpu_bind") or config.os.cpu_bind or list(range(cores)),
            "os.promotion_core": cores - 1 if policys is None else policys,
        }

    def boot_options(self) -> list[str]:
        """Linux's own threads stay off the client's core, where their work would go uncounted."""
        return [f"isolcpus={self.config.machine.cores - 1}"] * bool(self.config.client)

    def add_steps(self, job: Job, needs: Needs) -> None:
        if self.config.client:
            job.load.append(write(DRIVER + "client_core", self.config.machine.cores - 1))

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        if not self.config.client:
            return {}
        own: Figures = {}
        if "cycles" in found:
            # The server's core sleeps while it waits for the client.
            working = found["user_cycles"] + found["kernel_cycles"]
            busy = working + found["policy_cycles"] + found["scan_cycles"]
            own = {
                "cycles": busy,
                "cycles_without_policy": working,
                "idle_cycles": 0,
                "sleep_cycles": 0,
            }
        if roi.unpaired_markers:
            return own | {name: None for name in found if "_request_" in name}
        own["requests"] = sum(group[0] for group in roi.requests)
        if own["requests"] and "cycles" in own:
            hertz = self.config.machine.core.mhz * MILLION
            own["requests_per_second"] = round(own["requests"] * hertz / own["cycles"])
        return own

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        if self.config.client and totals.requests is None:
            yield Caveat(
                kind="overlapping-requests",
                message="The work markers did not come in pairs, one after another, so the result "
                "has no figures for requests. Mark the requests of only one thread.",
            )

    def caption(self) -> list[str]:
        return [f"client {Path(each.command[0]).name}" for each in [self.config.client] if each]
