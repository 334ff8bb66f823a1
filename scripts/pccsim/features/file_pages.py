"""Huge pages for mapped files and for code, which guest-kernel/src/mm/pcc/ops/file.c makes."""

from pccsim.config import settings
from pccsim.config.values import LOAD, setting
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.guest.report import Readings
from pccsim.guest.script import DRIVER, Job, write
from pccsim.schema import metrics
from pccsim.schema.metrics import optional
from pccsim.schema.outcome import RoiReport


class Os(settings.Os):
    huge_files: bool = setting(LOAD, True)
    """Let code and mapped read-only files have huge pages, within the same budget."""
    khugepaged_files: bool = setting(LOAD, False)
    """Let khugepaged collapse them too, as it does in a kernel that was built with
    `READ_ONLY_THP_FOR_FS`. Debian's is not."""


class Settings(settings.Config):
    os: Os = Os()


class Metrics(metrics.Metrics):
    file_huge_bytes: int | None = optional("bytes")
    """The part of `huge_bytes` that holds mapped files, other than code and tmpfs."""
    code_huge_bytes: int | None = optional("bytes")
    """The part of `huge_bytes` that holds files which are mapped as code."""
    peak_file_huge_bytes: int | None = optional("bytes")
    """The most that `file_huge_bytes` was, from the workloads' start to the end of the ROI."""
    peak_code_huge_bytes: int | None = optional("bytes")
    """The most that `code_huge_bytes` was in that time."""


class FilePages(Feature):
    SETTINGS, METRICS = Settings, Metrics
    POLICY_ONLY = ("os.khugepaged_files",)
    RESET = ("os.huge_files", *POLICY_ONLY)
    config: Settings

    def unread(self) -> Unread:
        if not self.config.os.huge_files:
            yield ("os.khugepaged_files",), "os.huge_files is off"
        if not self.policy.khugepaged:
            yield ("os.khugepaged_files",), self.setup.ignored

    def add_steps(self, job: Job, needs: Needs) -> None:
        os = self.config.os
        job.load.append(write(DRIVER + "huge_files", int(os.huge_files)))
        if os.khugepaged_files and self.policy.khugepaged:
            job.load.append(write(DRIVER + "khugepaged_files", 1))

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        own = Metrics.model_fields.keys() - metrics.Metrics.model_fields.keys()
        return {name: seen.end.driver(name) for name in own}
