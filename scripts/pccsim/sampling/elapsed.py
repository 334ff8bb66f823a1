"""Finds the work that decides the elapsed time of a run on several cores: its critical path.

Each core has a clock, which its own work advances at the rates that the windows measured. A core
that another wakes cannot go on before its waker's clock says. The order of the wake-ups is the one
that the fast simulator saw, and model/sim/wakeups.hh describes their file.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pccsim.sampling.work import KINDS

Table = NDArray[np.float64]
"""A row for each core, and a column for each kind of work."""
PROGRAM, POLICY, TIMER, AFTER_TIMER = range(4)
ROW = np.dtype(
    [(name, "u8") for name in ("cause", "woken", "waker")]
    + [(name, "u8", len(KINDS)) for name in ("of_woken", "of_waker")]
)
Wakeups = NDArray[np.void]


def read(file: Path) -> Wakeups:
    return np.fromfile(file, ROW)


def sleeps(wakeups: Wakeups) -> int:
    """How often every core was halted, waiting for a timer. That time is counted apart."""
    return int(np.count_nonzero(wakeups["cause"] == TIMER))


def critical_path(work: Table, rates: Table, wakeups: Wakeups) -> Table:
    """How much of each core's `work` lies on the path. `rates` are cycles for a unit of each."""
    cores = len(work)
    # The path up to a point of a core's work is that work, plus this.
    waited = [np.zeros_like(work) for _ in range(cores)]
    user_seen = np.zeros(cores)
    ends: dict[int, Table] = {}

    def path(core: int, done: Table, base: Table) -> Table:
        found = base.copy()
        found[core] += done
        return found

    def time(table: Table) -> float:
        return float(np.vdot(table, rates))

    def stop(core: int, done: Table) -> Table:
        # The program does not wait for a core that has only served the policy or interrupts.
        found = path(core, done, waited[core])
        if done[0] > user_seen[core]:
            user_seen[core], ends[core] = done[0], found
        return found

    by_policy = np.array([kind.account in ("policy", "scan") for kind in KINDS])
    for cause, woken, waker, of_woken, of_waker in wakeups[wakeups["cause"] != TIMER]:
        own = stop(woken, of_woken)
        if cause == POLICY:
            # It waited for a lock that the policy held, however far the two clocks are apart.
            waited[woken] = path(waker, of_waker * by_policy, waited[woken])
        elif cause == AFTER_TIMER:
            # The sleep began only once the program had stopped on the other core too.
            stop(waker, of_waker)
            if waker in ends and time(ends[waker]) > time(own):
                waited[woken] = path(woken, -of_woken.astype(float), ends[waker])
        elif time(theirs := path(waker, of_waker, waited[waker])) > time(own):
            waited[woken] = path(woken, -of_woken.astype(float), theirs)
    for core in range(cores):
        stop(core, work[core])
    return max(ends.values(), key=time)
