"""Starts a simulator, shows its progress, and stops it if it hangs or passes a limit."""

import re
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from pccsim.config.settings import Config
from pccsim.engines import checkpoints
from pccsim.engines.base import Plan
from pccsim.features import Setup
from pccsim.guest.report import read_text
from pccsim.inputs import workloads
from pccsim.schema.outcome import HostCost, Outcome
from pccsim.support import process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.units import GIB, KIB, format_size

_STAGES = {"boot": "booting", "load": "loading", "region": "measuring", "finish": "checking"}
_BOOT_INSTRUCTIONS = 40_000_000
_SILENT_POLLS = 4 * 600  # about ten minutes, not counting time that this process is stopped


class Follower:
    """Follows a growing file. Each call gives the whole lines that it has gained."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def lines(self) -> list[str]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as stream:
            stream.seek(self._offset)
            whole, newline, _ = stream.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        return whole.decode(errors="replace").splitlines()


class Watch:
    """Follows the simulator's `progress` file.

    Each line has the stage, the user and the kernel instructions so far, and the host's time.
    """

    def __init__(self, plan: Plan, out: Path) -> None:
        self._plan, self.out = plan, out
        self._progress = Follower(out / "progress")
        self._peak: int | None = None
        self._console = Follower(out / "console.log")
        self._begun = time.monotonic()
        self._silent = 0
        self._stage = ""
        self._user = self._kernel = self._kernel_at_user = 0
        self._stage_start = (0, 0)
        self._report: progress.Report = lambda share: None
        self._entered: dict[str, float] = {}
        self._steps = ExitStack()
        self._estimate = workloads.total(plan.config.workloads, "instructions")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._steps.__exit__(*failure)

    def _share(self) -> float:
        """How much of the current stage is done, going by an estimate of its length."""
        user, kernel = self._user - self._stage_start[0], self._kernel - self._stage_start[1]
        if self._stage == "region":
            length = self._plan.instructions or self._estimate
            return user / length if length else 0
        if self._stage == "boot":
            return kernel / (_BOOT_INSTRUCTIONS + self._plan.boot.topology.memory // 64)
        mapped = workloads.total(self._plan.config.workloads, "memory")
        return (user + kernel) / (mapped // 3) if mapped else 0

    def _hang(self, cause: str) -> PccsimError:
        return PccsimError(
            f"the run was stopped as hung: {cause}; see {self.out}/console.log", "hang"
        )

    def _check_limits(self) -> None:
        limits = self._plan.config.limits
        stall = limits.stall or GIB + self._plan.boot.topology.memory
        if self._plan.config.kernel.debug and not limits.stall:
            stall *= 20
        skipped = self._plan.config.workloads[0].skip
        # The estimate leaves out the fragmenter, and filling and checking the workload's memory.
        mapped = workloads.total(self._plan.config.workloads, "memory") or 0
        aging = 32 * self._plan.boot.topology.memory * bool(self._plan.job.age)
        usual = self._estimate and 50 * self._estimate + skipped + 4 * mapped + aging + GIB
        most = limits.instructions or usual
        if self._kernel - self._kernel_at_user > stall:
            raise self._hang(f"the kernel ran {stall} instructions on end (limits.stall)")
        if most and self._user > most:
            raise self._hang(f"the workload ran past {most} instructions (limits.instructions)")
        if limits.seconds and time.monotonic() - self._begun > limits.seconds:
            raise self._hang(f"it took over {limits.seconds} seconds (limits.seconds)")
        # A user's own gem5 script reports no progress.
        if self._silent > _SILENT_POLLS and not self._plan.config.gem5.script:
            raise self._hang("the guest executed nothing for ten minutes")

    def check_output(self) -> None:
        limit, written = self._plan.config.limits.output, 0
        for file in (self.out / "guest/out").glob("*.*"):
            # An output.N repeats a file that has been counted already. Between two windows, gem5
            # replaces the whole folder.
            with suppress(FileNotFoundError):
                written += file.stat().st_size * (file.stem != "output")
        if written > limit:
            raise PccsimError(
                f"the workloads wrote over {format_size(limit)} (limits.output)", "limit"
            )

    def roi_seconds(self) -> float | None:
        start, end = self._entered.get("region"), self._entered.get("finish")
        return round(end - start, 3) if start and end else None

    def read_progress(self) -> None:
        for stage, user, kernel, when in map(str.split, self._progress.lines()):
            if (int(user), int(kernel)) != (self._user, self._kernel):
                self._silent = 0
            if int(user) != self._user or not self._stage:
                self._kernel_at_user = int(kernel)
            self._user, self._kernel = int(user), int(kernel)
            if stage != self._stage:
                self._stage, self._stage_start = stage, (self._user, self._kernel)
                self._entered.setdefault(stage, float(when))
                self._steps.close()
                title = self._plan.title and f"{self._plan.title}: {_STAGES[stage]}"
                self._report = self._steps.enter_context(progress.step(title))

    def poll(self) -> None:
        self._silent += 1
        self.read_progress()
        self._report(self._share() if self._stage else 0)
        for line in self._console.lines():
            # Early in boot the kernel cannot yet tell the engine.
            if "---[ end Kernel panic" in line:
                raise panic(self._plan.config, self.out)
        self.check_output()
        if not self._plan.interactive:
            self._check_limits()

    def run(
        self,
        name: str,
        command: process.Command,
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        check_line: Callable[[str], None] = lambda line: None,
    ) -> Outcome:
        """Runs a simulator and returns its engine.json. `check_line` sees its log."""
        out, log = self.out, self.out / f"{name}.log"
        follower = Follower(log)

        def check_log() -> None:
            for line in follower.lines():
                check_line(line)

        def poll() -> None:
            found = re.search(r"VmHWM:\s+(\d+)", read_text(Path(f"/proc/{child.pid}/status")))
            self._peak = max(int(found[1]) * KIB, self._peak or 0) if found else self._peak
            check_log()
            self.poll()

        (out / "engine.json").unlink(missing_ok=True)
        self._progress = Follower(out / "progress")
        with process.started(command, log, cwd=out, env=env, pass_fds=pass_fds) as child:
            status = process.wait(child, poll)
            check_log()
            self.read_progress()
            self.check_output()
            if status or not (out / "engine.json").exists():
                raise _stopped(name, status, log)
        (out / "progress").unlink(missing_ok=True)
        outcome = checkpoints.read_outcome(out)
        outcome.host = HostCost(region_seconds=self.roi_seconds(), peak_bytes=self._peak)
        return outcome


def _stopped(name: str, status: int, log: Path) -> PccsimError:
    text = read_text(log)
    causes = re.findall(r"^.*\b(?:fatal|panic|Assertion|\w+Error)\b.*$", text, re.MULTILINE)
    cause = causes[0] if causes else (text.splitlines() or ["it gave no reason"])[-1]
    if status == -signal.SIGKILL:
        cause = "it was killed, perhaps because the host ran out of memory"
    elif status < 0 and not causes:
        cause = f"it was killed ({signal.strsignal(-status)})"
    return PccsimError(
        f"{name} stopped with status {status}: {cause.strip()}; see {log}", "engine-failed"
    )


def panic(config: Config, out: Path) -> PccsimError:
    console = read_text(out / "console.log")
    reason = (re.findall(r"Kernel panic - not syncing: (.*)", console) or ["no reason given"])[0]
    if re.search(r"out of memory|deadlocked on memory", reason, re.IGNORECASE):
        return Setup(config).too_little_memory("Linux ran out")
    return PccsimError(
        f"the guest kernel panicked: {reason.strip()}; see {out}/console.log", "panic"
    )
