"""Shows the progress of long steps: as bars on a terminal, and as lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_LOG_EVERY = 20.0
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TimeElapsedColumn(),
    TextColumn("{task.fields[left]}", markup=False),
    console=console,
    transient=True,
)
_bars_lock = threading.Lock()

Report = Callable[[float], None]


def time_left(elapsed: float, share: float, first: float = 0) -> str:
    """`first` is the share that was done when the time started."""
    if share <= first:
        return "estimating time left"
    if share >= 1:
        return "taking longer than estimated"
    left = timedelta(seconds=round(elapsed * (1 - share) / (share - first)))
    return f"{share:.0%}, about {left} left"


@contextmanager
def step(title: str | None, expected_seconds: float | None = None) -> Iterator[Report]:
    """Shows a step, if it has a title; the caller reports the share done.

    With `expected_seconds` the share is the time taken so far, whatever is reported.
    """
    if not title:
        yield lambda share: None
        return
    begun = logged = time.monotonic()
    first: tuple[float, float] | None = None
    with _bars_lock:
        task = _bars.add_task(title, total=1, left="")
        if console.is_terminal:
            _bars.start()
        else:
            console.print(f"{title} ...")

    def report(share: float) -> None:
        nonlocal logged, first
        now = time.monotonic()
        if expected_seconds:
            share = (now - begun) / expected_seconds
        # A run that goes on from a checkpoint starts part of the way through.
        first = first or (now, share)
        left = time_left(now - first[0], share, first[1])
        _bars.update(task, completed=min(share, 0.99), left=left)
        if not console.is_terminal and now - logged >= _LOG_EVERY:
            logged = now
            console.print(f"{title}: {left}")

    try:
        yield report
    finally:
        with _bars_lock:
            _bars.remove_task(task)
            if console.is_terminal and not _bars.task_ids:
                _bars.stop()
    console.print(f"{title}: done in {time.monotonic() - begun:.0f} s")
