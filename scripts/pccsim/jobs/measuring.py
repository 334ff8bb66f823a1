"""The parts of a job that read the guest's counts, and that trace its kernel."""

from pccsim.config.settings import Config
from pccsim.guest.script import BLOCKS, DRIVER, THP, VMSTAT, Job, Script, write

PAGE_WORK = ("copied_bytes", "zeroed_bytes", "compacted_pages")
_WATCHED = (DRIVER, DRIVER + "stats/", "/proc/interrupts", VMSTAT, "status")
_TRACING = "/sys/kernel/tracing/"
_TRACE_KB = 4096


def _trace(config: Config, job: Job) -> None:
    job.begin += [["mount", "tracefs", _TRACING], write(_TRACING + "buffer_size_kb", _TRACE_KB)]
    job.begin += [
        write(_TRACING + "events/" + event.removesuffix(":*").replace(":", "/") + "/enable", 1)
        for event in filter(None, config.kernel.trace.split(","))
    ]
    job.resume.append(write(_TRACING + "tracing_on", 1))
    job.end.append(write(_TRACING + "tracing_on", 0))
    job.finish.append(["snapshot", "trace", _TRACING + "trace"])


def before_load(job: Job) -> None:
    files = (*(DRIVER + name for name in PAGE_WORK), DRIVER + "stats/", VMSTAT)
    job.load.append(["snapshot", "start", *files])


def around_region(config: Config, job: Job, start_policy: Script) -> None:
    """The policy is stopped for each reading, or it could promote between two of the counts."""
    watched, stop = (*_WATCHED, *job.watched), write(DRIVER + "enabled", 0)
    resume = write(DRIVER + "enabled", "resume")
    if config.profile.faults:
        job.begin.append(write(DRIVER + "time_faults", 1))
    if job.policy_runs_in_load:
        job.begin.append(stop)
    job.begin.append(["snapshot", "begin", *watched, BLOCKS])
    job.resume.append(["snapshot", "begin", *watched])
    job.end.append(stop)
    if config.kernel.trace:
        _trace(config, job)
    job.begin += [resume] if job.policy_runs_in_load else start_policy
    job.resume.append(resume)
    job.end.append(write(DRIVER + "report_mappings", 1))
    job.end.append(["snapshot", "end", *watched, BLOCKS, "smaps", THP + "enabled"])
    job.finish.append(["snapshot", "end", "/proc/pcc_events"])
