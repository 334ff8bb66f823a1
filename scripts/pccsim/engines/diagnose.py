"""Decides whether a finished simulation can be trusted, and says why not."""

import os
import re
import signal
from pathlib import Path

from pccsim.config.settings import Config, Workload
from pccsim.engines.base import Engine, Plan
from pccsim.engines.watch import panic
from pccsim.features import Setup
from pccsim.guest import outputs
from pccsim.guest.host_tree import SYSTEM_FOLDERS
from pccsim.guest.report import Status, last_line, pieces, read_text
from pccsim.schema.outcome import Outcome
from pccsim.support.errors import PccsimError

_KERNEL_TROUBLE = re.compile(r"^.*(?:WARNING: |BUG: |\bnot ok \d).*$", re.MULTILINE)


def _from_init(config: Config, error: str, out: Path) -> PccsimError:
    """Turns an error that the guest's init reported into one that tells the user what to do."""
    kind, _, rest = error.partition(": ")
    if kind == "memory":
        return Setup(config).too_little_memory(rest)
    if "pcc/fragment" in error and "No space" in error:
        return Setup(config).too_little_memory("the footprint and its margin are not free")
    if kind == "idle":
        return PccsimError(
            f"the workload hung: {rest}; if it sleeps, raise limits.idle_seconds", "hang"
        )
    if kind == "limit":
        return PccsimError(f"{rest}, and that limit was passed", "limit")
    if kind == "daemon":
        return PccsimError(
            f"the program exited, and left {rest or 'a process'} waiting. The run ends with "
            "the last process, so stop it, or raise limits.idle_seconds if it will stop by itself",
            "hang",
        )
    if kind == "module":
        said = re.findall(r"(?:pcc|user_policy): (.*)", read_text(out / "console.log"))
        cause = {
            "File exists": "a built-in policy, tunable or counter has one of its names",
            "Protocol error": "".join(said[-1:]),
            "Exec format error": "it was built for another kernel",
        }.get(rest, rest)
        return PccsimError(f"the guest refused {config.policy}: {cause}", "guest-failed")
    for name in config.knobs:
        if f"/pcc/{name}: " in error:
            problem = "is out of range" if "Invalid" in error else "is not a tunable of the policy"
            return PccsimError(f"knobs.{name} {problem}", "guest-failed")
    if event := re.search(r"/tracing/events/(.*)/enable", error):
        return PccsimError(f"kernel.trace: there is no tracepoint {event[1]}", "guest-failed")
    if kind == "markers":
        return PccsimError(
            f"{rest}; mark one part at a time, or give region=whole", "workload-failed"
        )
    return PccsimError(f"the guest could not run the job: {error}", "guest-failed")


def _unshared(workload: Workload) -> str | None:
    """Finds an argument that names a file on the host which the guest was not given."""
    shared = [*SYSTEM_FOLDERS, "/dev", "/proc", "/sys", *workload.inputs]
    if workload.tree:
        shared.append(workload.tree)
    for word in workload.command[1:]:
        path = Path(os.path.normpath(Path(workload.folder, word)))
        is_own = word in workload.outputs or any(map(path.is_relative_to, shared))
        if os.path.isfile(path) and not is_own:  # noqa: PTH113 (the word may be too long for Path)
            return word
    return None


def _from_exit(config: Config, out: Path, index: int, code: int) -> PccsimError:
    workload = config.started[index]
    name = Path(workload.command[0]).name if workload.command else workload.name
    is_client = workload is config.client
    said = last_line(out / f"guest/out/stderr.{index}")
    killed = code == -signal.SIGKILL and "Out of memory" in read_text(out / "console.log")
    if killed or (not workload.command and "Cannot allocate memory" in said):
        return Setup(config).too_little_memory(f"{name} ran out")
    if any("answer: WRONG" in text for text in pieces(out / f"guest/out/stdout.{index}")):
        return PccsimError(f"{name} computed a wrong answer; see {out}/stdout.txt", "wrong-answer")
    how = f"exited with status {code}" if code >= 0 else f"was killed ({signal.strsignal(-code)})"
    if code >= 0 and workload.status:
        how += f", and not {workload.status}"
    detail = f": {said[:200]!r}" if said else ""
    if not config.image and (absent := _unshared(workload)):
        detail += f"; if it reads {absent}, give that with --input"
    if calls := Status.read(out).missing_calls:
        detail += f"; it tried {', '.join(calls)}, which the guest's kernel lacks"
    elif code > 0 and not workload.status and workload.command and not is_client:
        detail += f"; if that status is right, give the workload the key status={code}"
    file = out / ("client-" * is_client + "stderr.txt")
    return PccsimError(f"{name} {how}{detail}; see {file}", "workload-failed")


def check_kernel(config: Config, outcome: Outcome, out: Path) -> None:
    if outcome.status == "panic":
        raise panic(config, out)
    if trouble := _KERNEL_TROUBLE.search(read_text(out / "console.log")):
        raise PccsimError(
            f"the guest kernel reported {trouble[0].strip()!r}; see {out}/console.log",
            "kernel-warning",
        )


def check_init(config: Config, outcome: Outcome, out: Path) -> None:
    if outcome.status == "panic":
        raise panic(config, out)
    if errors := Status.read(out).errors:
        raise _from_init(config, errors[0], out)


def check(config: Config, outcome: Outcome, out: Path, *, to_the_end: bool = True) -> None:
    """Raises unless the job ran cleanly. Without `to_the_end`, it may have stopped once loaded."""
    if "invalid instruction" in (console := read_text(out / "console.log")):
        from pccsim.engines import invalid_instructions  # its decoder is slow to import

        invalid_instructions.check(console, config.machine.isa)
    check_init(config, outcome, out)
    status = Status.read(out)
    for index, code in status.exits.items():
        if code != config.workloads[index].status:
            raise _from_exit(config, out, index, code)
    if status.client:
        raise _from_exit(config, out, len(config.workloads), status.client)
    check_kernel(config, outcome, out)
    ended = status.client == 0 or len(status.exits) == len(config.workloads)
    complete = outcome.roi and (status.stopped or ended)
    if not status.pids and (skip := config.workloads[0].skip):
        raise PccsimError(
            f"the program ended within the {skip} instructions to skip", "workload-failed"
        )
    if not status.pids or (to_the_end and (status.unmarked or not complete)):
        missing = "end" if status.pids else "begin"
        raise PccsimError(
            f"a workload exited with no m5ops work {missing} marker; add one, or give region=whole",
            "workload-failed",
        )


def simulate(engine: Engine, plan: Plan, out: Path, *, to_the_end: bool = True) -> Outcome:
    """Simulates, and checks the outcome. The workloads' output is kept even after a failure."""
    try:
        outcome = engine.simulate(plan, out)
    finally:
        outputs.collect_streams(plan.config, out)
    check(plan.config, outcome, out, to_the_end=to_the_end)
    return outcome
