"""What page faults map: 4KB pages, huge pages, multi-size pages, or pages of a reservation."""

from collections.abc import Iterator

from pccsim.config import policies, settings
from pccsim.config.values import LOAD, Count, setting
from pccsim.features.base import Feature, Figures, Needs, Unread
from pccsim.guest.report import Reading, Readings
from pccsim.guest.script import DRIVER, THP, VMSTAT, Job, write
from pccsim.schema import metrics
from pccsim.schema.caveat import Caveat
from pccsim.schema.metrics import always, optional
from pccsim.schema.outcome import RoiReport
from pccsim.support.units import KIB

_NO_HUGE_PAGE = ("thp_fault_fallback", "thp_collapse_alloc_failed")
_MULTI_SIZE_FAULTS = "stats/anon_fault_alloc"


class Os(settings.Os):
    padding: Count = setting(LOAD, 6, "percent", (0, 100))
    """Under os.fault=dense, how much of a process's memory may be parts of huge pages that it has
    not been seen to use. 0 allows none."""


class Settings(settings.Config):
    os: Os = Os()


class Metrics(metrics.Metrics):
    faults: int = always("faults")
    """Page faults."""
    huge_faults: int = always("faults")
    """The page faults that gave private memory a new huge page: Linux's `thp_fault_alloc`."""
    mthp_faults: int | None = optional("faults")
    """The page faults that mapped a multi-size page."""
    small_faults: int | None = optional("faults")
    """All other page faults, including any that went on to promote a reservation, and those on
    files and shared memory, whatever the size of the page."""
    huge_fault_fallbacks: int = always("faults")
    """The page faults that tried for a huge page, and found no free block."""
    faults_since_boot: int = always("faults")
    """All page faults, including those before the ROI."""
    mthp_bytes: int | None = optional("bytes")
    """Memory in multi-size pages at the end of the ROI. It is no part of `huge_bytes`."""
    reserved_bytes: int | None = optional("bytes")
    """Memory that is reserved but unused at the end of the ROI. It is neither free nor resident."""
    peak_reserved_bytes: int | None = optional("bytes")
    """The most that was reserved but unused, up to then."""


def _clients(reading: Reading) -> dict[str, int]:
    return {"faults": reading.driver("client_faults")}


class Faults(Feature):
    SETTINGS, METRICS = Settings, Metrics
    POLICY_ONLY = RESET = ("os.padding",)
    config: Settings

    @property
    def _thp_is_on(self) -> bool:
        """khugepaged finds no process unless Linux's THP is on, even with no huge faults."""
        return self.policy.fault == "huge" or self.policy.khugepaged

    @property
    def _multi_size(self) -> str:
        """Under another policy, a program may turn on the size that Linux's manual suggests."""
        return f"{THP}hugepages-{self.policy.multi_size // KIB or 64}kB/"

    def unread(self) -> Unread:
        if self.policy.fault != "dense":
            yield ("os.padding",), "os.fault is not dense"

    def add_steps(self, job: Job, needs: Needs) -> None:
        policy = self.policy
        job.load.append(write(THP + "shrink_underused", 0))
        # The driver gives shared memory huge faults only under the policies that have huge faults.
        job.load.append(write(THP + "shmem_enabled", "within_size"))
        # A host would grant a large mapping that a small guest refuses, though little is used.
        job.load.append(write("/proc/sys/vm/overcommit_memory", 1))
        if policy.eager:
            job.load.append(write(DRIVER + "eager", 1))
        if self._thp_is_on:
            job.load.append(write(THP + "enabled", "always"))
        if policy.multi_size:
            job.load.append(write(self._multi_size + "enabled", "always"))
        if policy.fault == "dense":
            job.load.append(write(DRIVER + "padding_percent", self.config.os.padding))
        if policy.reserves:
            job.load += [
                write(DRIVER + "fault", policy.fault),
                write(DRIVER + "reserve_threshold", policy.threshold),
                write(DRIVER + "reserve_async", int(policy.waits_for_zeroing)),
            ]
        elif self._thp_is_on and policy.fault == "base":
            job.load.append(write(DRIVER + "fault", "base"))
        # Both are on by default, but Linux turns them off in a guest of up to 512MiB. A write
        # splits the huge zero page, which an eager policy would have to promote again.
        job.load.append(write(THP + "use_zero_page", int(not policy.eager)))
        job.load.append(write(THP + "khugepaged/defrag", 1))
        job.watched.append(self._multi_size + _MULTI_SIZE_FAULTS)

    def measure(self, seen: Readings, roi: RoiReport, found: Figures) -> Figures:
        path, vmstat = self._multi_size + _MULTI_SIZE_FAULTS, seen.vmstat
        sizes = seen.growth(lambda reading: {"mthp_faults": int(reading.files[path])})
        sizes["huge_faults"] = vmstat["thp_fault_alloc"]
        own = vmstat["pgfault"] - seen.growth(_clients)["faults"]
        held = ("mthp_bytes", "reserved_bytes", "peak_reserved_bytes")
        return {
            **sizes,
            **{name: seen.end.driver(name) for name in held},
            "faults": own,
            "small_faults": own - sum(sizes.values()) - seen.driver["giant_faults"],
            "huge_fault_fallbacks": vmstat["thp_fault_fallback"],
            "faults_since_boot": seen.end.pairs(VMSTAT)["pgfault"] - _clients(seen.end)["faults"],
        }

    def warnings(self, seen: Readings, totals: Metrics) -> Iterator[Caveat]:
        vmstat = seen.since_start(lambda reading: reading.pairs(VMSTAT))
        if self.policy.eager and (refused := sum(vmstat[name] for name in _NO_HUGE_PAGE)):
            raise self.setup.too_little_memory(
                f"{policies.label(self.config.policy)} found no free 2MB block {refused:,} times, "
                "and so would be no bound"
            )
        if ("[always]" if self._thp_is_on else "[never]") not in seen.end.files[THP + "enabled"]:
            message = f"The program changed {THP}enabled, which the policy had set."
            yield Caveat(kind="kernel-setting", message=message)
