"""Connects the user's terminal, or a debugger, to the guest."""

import os
import select
import shlex
import signal
import socket
import sys
import tempfile
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pccsim.engines.base import Plan
from pccsim.support.progress import console

_ESCAPE = b"\x1d"  # Ctrl-]
PROMPT = "guest# "


@contextmanager
def _raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0) if os.isatty(0) else None
    try:
        if saved:
            tty.setraw(0)
        yield
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _relay(path: Path, ended: threading.Event) -> None:
    """Joins the standard streams to the guest's serial port."""
    with socket.socket(socket.AF_UNIX) as port:
        while port.connect_ex(str(path)):
            if ended.wait(0.1):
                return None
        # Input is read only once the shell has shown its prompt, since it would be lost before.
        sources: list[int | socket.socket] = [port]
        heard: bytes | None = b""
        with _raw_terminal(), suppress(ConnectionError):
            while True:
                ready, _, _ = select.select(sources, [], [])
                if port in ready:
                    if not (said := port.recv(4096)):
                        return None
                    sys.stdout.buffer.write(said)
                    sys.stdout.buffer.flush()
                    if heard is not None and PROMPT.encode() in (heard := heard[-16:] + said):
                        heard = None
                        sources.append(0)
                if 0 in ready:
                    typed = os.read(0, 4096)
                    if _ESCAPE in typed:
                        return os.kill(os.getpid(), signal.SIGINT)
                    port.sendall(typed or b"exit\n")
                    sources = sources if typed else [port]


@contextmanager
def session(*, gdb: bool, shell: bool) -> Iterator[Callable[[Plan], Plan]]:
    """Yields a function that adds the sockets to a plan. Only this user can reach them."""
    ended, threads = threading.Event(), []
    with tempfile.TemporaryDirectory(prefix="pccsim-") as folder:

        def connect(plan: Plan) -> Plan:
            if gdb:
                plan = replace(plan, gdb=Path(folder, "gdb"))
                # The simulator makes the socket only once it has started.
                wait = f"shell until [ -S {shlex.quote(str(plan.gdb))} ]; do sleep 0.2; done"
                steps = ["-ex", wait, "-ex", f"target remote {plan.gdb}"]
                words = ["gdb", str(plan.boot.vmlinux), *steps]
                console.print(f"The guest waits for a debugger. Run: {shlex.join(words)}")
            if shell:
                plan = replace(plan, terminal=Path(folder, "terminal"), title=None)
                console.print("Starting the guest. `exit` ends it, and Ctrl-] stops it at once.")
                threads.append(threading.Thread(target=_relay, args=(plan.terminal, ended)))
                threads[0].start()
            return plan

        try:
            yield connect
        finally:
            ended.set()
            for thread in threads:
                thread.join()
