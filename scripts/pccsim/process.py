"""Child processes that never outlive pccsim, however it ends."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pccsim.errors import PccsimError

Command = Sequence[str | Path]

# Set to make every thread that waits here raise KeyboardInterrupt.
cancelled = threading.Event()


def pause(seconds: float) -> None:
    if cancelled.wait(seconds):
        raise KeyboardInterrupt


@contextmanager
def started(
    command: Command,
    log: Path,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` with its output appended to `log`, and kills its group on the way out."""
    with log.open("ab") as output:
        child = subprocess.Popen(
            # The death signal covers a SIGKILL of pccsim itself.
            ["setpriv", "--pdeathsig", "KILL", "--", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            pass_fds=pass_fds,
            process_group=0,
        )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def wait(child: subprocess.Popen[bytes], watch: Callable[[], None] = lambda: None) -> int:
    """Waits for `child`, calling `watch` a few times a second."""
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.wait(0.25)
        pause(0)
        watch()


def tail(text: str, lines: int = 20) -> str:
    return "\n".join("  " + line for line in text.splitlines()[-lines:])


def _excerpt(output: str) -> str:
    """From a compiler's first error on, or else the end."""
    lines = output.splitlines()
    first = next((i for i, line in enumerate(lines) if " error: " in line), None)
    return tail(output if first is None else "\n".join(lines[max(first - 4, 0) :][:30]), 30)


def run(
    command: Command,
    what: str,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    watch: Callable[[str], None] = lambda output: None,
) -> str:
    """Runs a build step and returns its output, which `watch` sees as it grows."""
    with tempfile.NamedTemporaryFile(prefix="pccsim-", suffix=".log") as file:
        log = Path(file.name)
        with started(command, log, cwd=cwd, env=env) as child:
            status = wait(child, lambda: watch(log.read_text(errors="replace")))
        output = log.read_text(errors="replace")
    if status:
        raise PccsimError(f"{what} failed with status {status}:\n{_excerpt(output)}")
    return output


def cores() -> int:
    return len(os.sched_getaffinity(0))
