"""The entry of the `pccsim` command, which lists the commands and reports their errors."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

import pccsim
from pccsim.support.errors import PccsimError

# Each command's module in this package, and its name there. Importing them all takes half a second.
_COMMANDS = {
    **{name: ("running", name) for name in ("run", "compare", "rerun", "shell")},
    "replay": ("replaying", "replay"),
    "calibrate": ("calibrating", "calibrate"),
    **{name: ("studying", name) for name in ("sweep", "report", "validate", "benchmark")},
    **{name: ("setting_up", name) for name in ("image", "prepare", "settings", "doctor")},
    "list": ("setting_up", "list_choices"),
    "graph": ("graph", "app"),
}
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pccsim {pccsim.__version__}")
        raise typer.Exit


def _before_any_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def application(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Simulates the Promotion Candidate Cache under a real Linux, on gem5 or QEMU.",
        callback=_before_any_command,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in commands:
        module, attribute = _COMMANDS[name]
        found = getattr(importlib.import_module(f"pccsim.commands.{module}"), attribute)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(found)
    return app


def _needed(first_word: str) -> Iterable[str]:
    if first_word in _COMMANDS:
        return [first_word]
    return [] if first_word == "--version" else _COMMANDS


def main() -> None:
    # Treat these as Ctrl-C, whose exception stops the simulators and removes half-made entries.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    command = "".join(sys.argv[1:2])
    pccsim.only_simulating = command in ("run", "compare", "rerun", "sweep")
    # Imports make no garbage, and looking for it among them would take a fifth of their time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # NumPy's threads would spin as they start, and we give them no work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        application(_needed(command))(prog_name="pccsim")
    except (PccsimError, OSError) as error:
        from pccsim.support.progress import console

        console.print(f"pccsim: error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # so that Python does not look through them all as it exits
