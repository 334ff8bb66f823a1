"""Carries out a study's runs, on this computer or on a Slurm cluster."""

import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from pccsim.config.settings import Config
from pccsim.engines import forecast
from pccsim.guest import system_files
from pccsim.results.files import Result, save
from pccsim.results.run import SCHEMA, Run
from pccsim.runs import runner
from pccsim.studies import slurm_queue
from pccsim.support import cache, process, progress, versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE
from pccsim.support.units import GIB, MIB

_ARRAY_SIZE = 1000  # Slurm's default limit
_REQUEUES = 20
_EARLY_SECONDS = 60  # Slurm may send its warning so much before it is due


def is_done(folder: Path) -> bool:
    with suppress(PccsimError):
        return Result.load(folder).status == "ok"
    return False


@dataclass(frozen=True)
class Task:
    config: Config
    folder: Path
    gem5: Path | None

    def __call__(self) -> None:
        """A failure is recorded in the run's result.json, and not raised, so other runs go on."""
        started = False
        try:
            # A Slurm job from an earlier sweep may still be working in this folder.
            with cache.locked(self.folder):
                if is_done(self.folder):
                    return
                shutil.rmtree(self.folder, ignore_errors=True)
                started, quiet = True, partial(replace, title=None)
                runner.carry_out(self.config, self.folder, gem5=self.gem5, attend=quiet)
                if self.config.engine == "qemu":
                    shutil.rmtree(self.folder / "boot", ignore_errors=True)
        except Exception as error:
            if not started:
                self.forget_failure()
            if not self.has_result():
                self.record(str(error) or repr(error), getattr(error, "status", "error"))

    def has_result(self) -> bool:
        with suppress(OSError):
            os.utime(self.folder)  # makes NFS notice a file that another computer wrote
        return (self.folder / "result.json").exists()

    def forget_failure(self) -> None:
        """An earlier attempt's error must not pass for the next one's."""
        if not is_done(self.folder):
            with suppress(OSError):
                (self.folder / "result.json").unlink()

    def record(self, cause: str, status: str) -> None:
        """Records a failure that the run itself could not, or prints it if that fails too."""
        run = Run(schema=SCHEMA, status=status, engine=self.config.engine, config=self.config)
        run.error, run.provenance = cause, {**versions.stamp()}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            save(run, self.folder)
        except (OSError, PccsimError):
            progress.console.print(f"{self.folder}: {cause}")


class Executor(Protocol):
    def run(self, tasks: Sequence[Task], out: Path) -> None: ...


class Local:
    def __init__(self, jobs: int) -> None:
        self._jobs, self._lock = jobs, threading.Lock()
        self._total = self._free = process.memory() * 9 // 10

    def _run_in_memory(self, task: Task) -> None:
        # A guest may touch far less than it has, so one that seems too big runs alone.
        needed = min(forecast.memory(task.config), self._total)
        while True:
            with self._lock:
                if needed <= self._free:
                    self._free -= needed
                    break
            process.pause(0.2)
        try:
            task()
        finally:
            with self._lock:
                self._free += needed

    def run(self, tasks: Sequence[Task], out: Path) -> None:
        with progress.step(f"Running {len(tasks)} runs") as report:
            process.in_parallel(
                [partial(self._run_in_memory, t) for t in tasks], self._jobs, report
            )


def _notice_seconds(minutes: int) -> int:
    """How long before its time limit Slurm is to warn a job."""
    return min(90, 15 * minutes)


@dataclass
class _Job:
    task: Task
    minutes: int
    begun: float = 0

    def __call__(self) -> None:
        self.begun = time.monotonic()
        self.task()

    def checkpoint(self) -> Any:
        """submitit calls this at the time limit, and on preemption."""
        from submitit.helpers import DelayedSubmission

        soonest = 60 * self.minutes - _notice_seconds(self.minutes) - _EARLY_SECONDS
        if time.monotonic() - self.begun >= soonest and not cache.made:
            raise PccsimError(
                f"no stage of the run finished in a job of {self.minutes} minutes, so another "
                "would get no further; raise --minutes",
                "time-limit",
            )
        # The next job goes on from the stages that this one left in the cache.
        return DelayedSubmission(self)


@dataclass(frozen=True)
class Slurm:
    partition: str | None = None
    account: str | None = None
    minutes: int = 720
    """Each job's time limit. A job that reaches it is queued again."""
    jobs: int = 256
    """The most jobs of one Slurm array that may run at once."""

    def __post_init__(self) -> None:
        for name in filter(None, (self.partition, self.account)):
            if not re.fullmatch(r"\w[\w.,-]*", name):
                raise PccsimError(f"{name!r} is not the name of a Slurm partition or account")

    def _submit(self, tasks: Sequence[Task], memory: int, folder: Path) -> list[Any]:
        import submitit
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        python = shlex.quote(str(BUNDLE / "python3" if BUNDLE else sys.executable))
        executor = submitit.SlurmExecutor(folder, max_num_timeout=_REQUEUES, python=python)
        named = {"partition": self.partition, "account": self.account}
        executor.update_parameters(
            job_name=slurm_queue.JOB_NAME,
            mem=f"{memory // MIB}M",
            time=self.minutes,
            cpus_per_task=1,
            array_parallelism=self.jobs,
            signal_delay_s=_notice_seconds(self.minutes),
            **{name: value for name, value in named.items() if value},
        )
        try:
            return list(executor.submit_array([_Job(task, self.minutes) for task in tasks]))
        except (FailedJobError, FailedSubmissionError) as error:
            raise PccsimError(f"Slurm refused the jobs: {error}") from None
        finally:
            # submitit leaves absolute links, which would leave the folder once it was moved.
            for link in folder.glob(".submission_file_*"):
                if link.is_symlink():
                    link.unlink(missing_ok=True)

    def run(self, tasks: Sequence[Task], out: Path) -> None:
        for name in ("sbatch", "squeue", "scancel", "srun"):
            if not shutil.which(name):
                raise PccsimError(
                    f"--executor slurm needs {name}; run it on the cluster's login node"
                )
        if re.search(r"[%\\\n\r'\"]", str(out)):
            raise PccsimError(
                "Slurm cannot log to a path with %, a quote, a backslash or a newline"
            )
        by_memory: dict[int, list[Task]] = {}
        for task in tasks:
            task.forget_failure()
            by_memory.setdefault(-(-forecast.memory(task.config) // GIB) * GIB, []).append(task)
        jobs: dict[Any, Task] = {}
        try:
            for memory, same in by_memory.items():
                for first in range(0, len(same), _ARRAY_SIZE):
                    array = same[first : first + _ARRAY_SIZE]
                    jobs.update(zip(self._submit(array, memory, out / "slurm"), array, strict=True))
            with progress.step(f"Waiting for {len(jobs)} Slurm jobs") as report:
                failed = slurm_queue.failures(list(jobs), lambda j: jobs[j].has_result(), report)
                for job, cause in failed:
                    jobs[job].record(cause, "job-failed")
        except slurm_queue.NoAnswerError:
            raise
        except BaseException:
            for job in jobs:
                job.cancel(check=False)
            raise
        finally:
            for task in tasks:
                if is_done(task.folder):
                    system_files.adopt(task.folder)
