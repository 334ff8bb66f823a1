"""Runs Python jobs as Slurm arrays."""

import re
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pccsim.support import slurm_queue
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE
from pccsim.support.units import MIB

ARRAY_SIZE = 1000  # Slurm's default limit
_REQUEUES = 20


def notice_seconds(minutes: int) -> int:
    """How long before its time limit Slurm is to warn a job."""
    return min(90, 15 * minutes)


def require(asked_by: str, out: Path) -> None:
    for name in ("sbatch", "squeue", "scancel", "srun"):
        if not shutil.which(name):
            raise PccsimError(f"{asked_by} needs {name}; run it on the cluster's login node")
    if re.search(r"[%\\\n\r'\"]", str(out)):
        raise PccsimError("Slurm cannot log to a path with %, a quote, a backslash or a newline")


@dataclass(frozen=True)
class Cluster:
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

    def submit(self, jobs: Sequence[Callable[[], object]], memory: int, folder: Path) -> list[Any]:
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
            signal_delay_s=notice_seconds(self.minutes),
            **{name: value for name, value in named.items() if value},
        )
        try:
            return list(executor.submit_array(jobs))
        except (FailedJobError, FailedSubmissionError) as error:
            raise PccsimError(f"Slurm refused the jobs: {error}") from None
        finally:
            # submitit leaves absolute links, which would leave the folder once it was moved.
            for link in folder.glob(".submission_file_*"):
                if link.is_symlink():
                    link.unlink(missing_ok=True)
