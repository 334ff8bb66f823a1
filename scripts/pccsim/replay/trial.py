"""Runs a program once on the host, and promotes regions of it at given points of progress.

The program is not changed. Under ptrace it is made to clone a task that shares its memory, and
which stays stopped except to call madvise. That task is the paper's background thread.
"""

import errno
import os
import re
import signal
import subprocess
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pccsim.config.settings import Limits
from pccsim.replay import confinement, ptrace, regions
from pccsim.replay.counters import EVENTS, Count, Counters, scaled
from pccsim.replay.regions import Extent, Promotion
from pccsim.support.errors import PccsimError
from pccsim.support.units import HUGE_PAGE, KIB

MADV_COLLAPSE = 25
_CLONE, _MADVISE = 56, 28
# CLONE_VM, CLONE_PTRACE, CLONE_PARENT and CLONE_UNTRACED: the program never hears of it.
_HELPER = 0x100 | 0x2000 | 0x8000 | 0x800000
_M5OP, _WORK_BEGIN, _WORK_END = b"\x0f\x04", b"\x5a\x00", b"\x5b\x00"
_POLL_SECONDS = 0.001
_CHECK_SECONDS = 0.5
# The host may not have touched a region yet, or may have it pinned. It then gets another try,
# after this much more progress.
_TOO_SOON, _RETRY_AFTER = ("EINVAL", "EAGAIN"), 0.01


@dataclass(frozen=True)
class Command:
    argv: list[str]
    environment: dict[str, str]
    folder: Path
    stdin: Path
    log: Path
    marked: bool
    """Whether its region of interest lies between work markers."""
    status: int
    """The exit status that it should have."""
    limits: Limits
    writable: list[Path] | None
    """The only folders that it may change, or None if the host cannot enforce that."""


@dataclass(frozen=True)
class Call:
    address: int
    error: str | None
    lateness: float
    """How far past its point of progress it ended, as a share of the region of interest."""
    confirmed: bool | None
    """Whether smaps then showed one more huge page. Only an untimed trial looks."""


@dataclass
class Trial:
    counts: dict[str, float] = field(default_factory=dict)
    """`seconds` and the host's counters, over the region of interest."""
    calls: list[Call] = field(default_factory=list)
    unmatched: int = 0
    """Promotions that fell due, but whose mapping the program never had."""
    extents: set[Extent] = field(default_factory=set)
    """The large mappings that it had at any time. Only an untimed trial looks."""


def _huge_bytes(pid: int) -> int:
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return KIB * sum(map(int, re.findall(r"^AnonHugePages: +(\d+)", text, re.MULTILINE)))


class _Tracer:
    def __init__(self, pid: int, *, marked: bool) -> None:
        self._pid, self._marked = pid, marked
        self._counters = Counters(pid, EVENTS)
        self._earlier = dict.fromkeys(self._now(), Count())
        self._start: dict[str, Count] | None = None
        self.tasks = {pid}
        self.helper = self._instruction = 0
        self.status: int | None = None
        ptrace.follow_descendants(pid)
        self._add_helper()
        self._measure(on=not marked)
        ptrace.resume(pid)

    def _add_helper(self) -> None:
        self._drop_helper()
        self._instruction = ptrace.find_syscall(self._pid)
        self.helper = ptrace.syscall(self._pid, self._instruction, _CLONE, _HELPER, 0)
        if self.helper < 0:
            raise OSError(-self.helper, os.strerror(-self.helper))
        os.waitpid(self.helper, ptrace.ALL_CHILDREN)

    def _drop_helper(self) -> None:
        if self.helper > 0:
            os.kill(self.helper, signal.SIGKILL)
            os.waitpid(self.helper, ptrace.ALL_CHILDREN)

    def _now(self) -> dict[str, Count]:
        now = time.perf_counter_ns()
        return {**self._counters.raw(), "nanoseconds": Count(now, now, now)}

    @property
    def measuring(self) -> bool:
        return self._start is not None

    def _so_far(self) -> dict[str, Count]:
        if self._start is None:
            return self._earlier
        return {n: self._earlier[n].plus(self._start[n], now) for n, now in self._now().items()}

    def measured(self) -> dict[str, float]:
        counts = scaled(self._so_far())
        counts["seconds"] = counts.pop("nanoseconds", 0) / 1e9
        return counts

    def _measure(self, *, on: bool) -> None:
        self._earlier = self._so_far()
        self._start = self._now() if on else None

    def _skip_m5op(self, task: int) -> bool:
        values = ptrace.registers(task)
        code = ptrace.read(task, values.rip, 4)
        if not code.startswith(_M5OP):
            return False
        if self._marked and code[2:] in (_WORK_BEGIN, _WORK_END):
            self._measure(on=code[2:] == _WORK_BEGIN)
        values.rip, values.rax = values.rip + len(code), 0
        ptrace.set_registers(task, values)
        return True

    def _stopped(self, task: int, status: int) -> None:
        number, event = os.WSTOPSIG(status), status >> 16
        if event == ptrace.EXEC_EVENT and task == self._pid:
            ptrace.step(task)  # out of execve
            self._add_helper()
        is_new = task not in self.tasks
        self.tasks.add(task)
        ours = event or is_new or (number == signal.SIGILL and self._skip_m5op(task))
        ptrace.resume(task, 0 if ours else number)

    def poll(self, seconds: float) -> None:
        signal.sigtimedwait([signal.SIGCHLD], seconds)
        while self.status is None:
            task, status = os.waitpid(-1, os.WNOHANG | ptrace.ALL_CHILDREN)
            if not task:
                return
            if os.WIFSTOPPED(status):
                with suppress(ProcessLookupError):  # another thread has just ended the process
                    self._stopped(task, status)
            elif task == self._pid:
                self._measure(on=False)
                self.status = os.waitstatus_to_exitcode(status)
            else:
                self.tasks.discard(task)

    def collapse(self, address: int) -> str | None:
        call = (_MADVISE, address, HUGE_PAGE, MADV_COLLAPSE)
        return errno.errorcode.get(-ptrace.syscall(self.helper, self._instruction, *call))

    def close(self) -> None:
        """Kills what is left of the program, which would otherwise run beside the next trial."""
        self._counters.close()
        any_state = os.WEXITED | os.WNOHANG | os.WNOWAIT | ptrace.ALL_CHILDREN
        for task in {*self.tasks, self.helper}:
            with suppress(ChildProcessError, ProcessLookupError):
                os.waitid(os.P_PID, task, any_state)  # fails unless the number is still our task's
                os.kill(task, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                task, status = os.waitpid(-1, ptrace.ALL_CHILDREN)
                if os.WIFSTOPPED(status):
                    with suppress(ProcessLookupError):
                        os.kill(task, signal.SIGKILL)


class _Patience:
    """Applies the run's limits.seconds and limits.idle_seconds to the program on the host."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._begun = self._checked = self._active = time.monotonic()
        self._sleeps: list[bytes] = []

    def check(self, tasks: Collection[int]) -> None:
        if (now := time.monotonic()) - self._checked < _CHECK_SECONDS:
            return
        self._checked, status = now, b""
        for task in sorted(tasks):
            with suppress(FileNotFoundError, ProcessLookupError):
                status += Path(f"/proc/{task}/status").read_bytes()
        sleeps = re.findall(rb"^voluntary_ctxt_switches:.*", status, re.MULTILINE)
        if sleeps != self._sleeps or re.search(rb"^State:\s+[RD]", status, re.MULTILINE):
            self._sleeps, self._active = sleeps, now
        if now - self._active > (most := self._limits.idle_seconds):
            raise PccsimError(
                f"on the host, the program hung: it slept for {most} seconds (limits.idle_seconds)"
            )
        if self._limits.seconds and now - self._begun > self._limits.seconds:
            raise PccsimError(
                f"on the host, the program took over {self._limits.seconds} s (limits.seconds)"
            )


def _start(command: Command) -> int:
    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        if command.writable:
            confinement.confine(command.writable)
        ptrace.trace_me()

    with command.stdin.open("rb") as stdin, command.log.open("wb") as log:
        try:
            child = subprocess.Popen(
                command.argv,
                cwd=command.folder,
                env=command.environment,
                stdin=stdin,
                stdout=log,
                stderr=log,
                preexec_fn=prepare,
            )
        except subprocess.SubprocessError:
            raise PccsimError("this host forbids ptrace, or fixed addresses") from None
    os.waitpid(child.pid, 0)
    child.returncode = 0  # The tracer waits for it, so Popen must not.
    return child.pid


def _failure(command: Command, status: int) -> PccsimError:
    how = (
        f"ended with status {status}"
        if status >= 0
        else f"was killed ({signal.strsignal(-status)})"
    )
    said = command.log.read_bytes()[-500:].decode(errors="replace").strip()
    if command.writable and os.strerror(errno.EACCES) in said:
        said += ". A replayed program may write only in its working folder and in $TMPDIR"
    return PccsimError(f"on the host, the program {how}: {said or 'it printed nothing'}")


def run(
    command: Command,
    promotions: Sequence[Promotion],
    pace: tuple[str, float],
    known: Collection[Extent],
    *,
    confirm: bool,
) -> Trial:
    """It waits for any child, so call it in a process of its own.

    `pace` names one of the counts, and gives its total in a run with no promotions. `known` has
    the extents of that run.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    tracer, trial = _Tracer(_start(command), marked=command.marked), Trial()
    waiting, due = deque(promotions), list[Promotion]()
    matched, retry_at = set[Extent](), dict[Promotion, float]()
    calls = dict[Promotion, Call]()

    def progress() -> float:
        return tracer.measured().get(pace[0], 0) / pace[1]

    def promote_one() -> bool:
        mappings, now = regions.mappings_of(tracer.helper), progress()
        for each in due:
            if retry_at.get(each, 0) > now:
                continue
            if (address := regions.locate(each, mappings, known)) is not None:
                matched.add(each.mapping)
                before = _huge_bytes(tracer.helper) if confirm else 0
                error = tracer.collapse(address)
                grew = _huge_bytes(tracer.helper) - before == HUGE_PAGE if confirm else None
                calls[each] = Call(address, error, progress() - each.progress, grew)
                if error in _TOO_SOON:
                    retry_at[each] = now + _RETRY_AFTER
                else:
                    due.remove(each)
                return True
        return False

    patience = _Patience(command.limits)
    with closing(tracer):
        while tracer.status is None:
            patience.check(tracer.tasks)
            if confirm:
                mappings = regions.mappings_of(tracer.helper)
                trial.extents |= {(low, high) for low, high in mappings if high - low >= HUGE_PAGE}
            while waiting and tracer.measuring and waiting[0].progress <= progress():
                due.append(waiting.popleft())
            busy = bool(due) and tracer.measuring and promote_one()
            tracer.poll(0 if busy else _POLL_SECONDS)
    if tracer.status != command.status:
        raise _failure(command, tracer.status)
    trial.counts, trial.calls = tracer.measured(), list(calls.values())
    trial.unmatched = sum(each.mapping not in matched for each in due)
    return trial
