"""The options that several commands share."""

import atexit
import itertools
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from pccsim import api
from pccsim.runs.resolve import parse_settings

Engine = Annotated[str | None, typer.Option(help="gem5 or qemu; gem5 if one is configured.")]
Gem5 = Annotated[Path | None, typer.Option(help="Your gem5.opt, in its build folder.")]
Machine = Annotated[str, typer.Option(help="A preset, or your own TOML file.")]
Workloads = Annotated[
    list[str] | None,
    typer.Option(help="NAME or NAME:KEY=VALUE,...; repeat it for several processes. Default: bfs."),
]
Graph = Annotated[
    str | None, typer.Option(help="kron:SCALE, uniform:SCALE or a file. Default: kron:21.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="See `pccsim settings`.")
]
Sample = Annotated[
    bool, typer.Option("--sample", help="Time windows only; on O3 unless cpu is set.")
]
Out = Annotated[Path | None, typer.Option(help="A new folder. Default: one under pccsim-out.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Runs at once. Default: one for each core.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="PATH", help="A file or folder that your program reads."),
]
Outputs = Annotated[
    list[str] | None,
    typer.Option("--output", metavar="PATH", help="A file that it writes, to bring back."),
]
Stdin = Annotated[str | None, typer.Option(metavar="FILE", help="Its standard input.")]
Env = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Its environment.")]
Command = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- PROGRAM ARGS]", help="Your own x86-64 Linux program."),
]
Programs = Annotated[
    list[str] | None,
    typer.Option("--program", metavar='"PROGRAM ARGS"', help="Another program, to run alongside."),
]
Client = Annotated[
    str | None,
    typer.Option(metavar='"PROGRAM ARGS"', help="A server's load generator, which is not counted."),
]
Policy = Annotated[str, typer.Option(help="See `pccsim list`; or your own .c or .csv file.")]
Image = Annotated[Path | None, typer.Option(help="A raw disk image to be the guest's root.")]
Tracker = Annotated[Path | None, typer.Option(help="Your own hardware, as one C++ file.")]
Mmu = Annotated[Path | None, typer.Option(help="Your own MMU plug-in, as one C++ file.")]
KernelTree = Annotated[Path | None, typer.Option(help="Your own Linux 6.12 tree or tarball.")]
DebugKernel = Annotated[
    bool, typer.Option("--debug-kernel", help="With lockdep, DEBUG_VM and KASAN.")
]
Gdb = Annotated[bool, typer.Option("--gdb", help="Wait for gdb before the guest runs.")]
Script = Annotated[Path | None, typer.Option(help="Your own gem5 script, which attaches the PCC.")]
Params = Annotated[
    list[str] | None, typer.Option(metavar="system.PATH=VALUE", help="Any SimObject's parameter.")
]

_DEFAULT_PARENT = Path("pccsim-out")
# These flags are short for the setting beside them.
_SHORTHANDS = {
    "image": "image",
    "tracker": "tracker.file",
    "mmu": "mmu.file",
    "kernel_tree": "kernel.source",
    "debug_kernel": "kernel.debug",
    "gem5_script": "gem5.script",
    "gem5_param": "gem5.params",
}


def settings_of(given: Mapping[str, Any]) -> dict[str, object]:
    """Collects the settings from a command's arguments, which `given` has by name."""
    short = {name: given[flag] for flag, name in _SHORTHANDS.items() if given.get(flag)}
    texts = {name: str(v) if isinstance(v, Path) else v for name, v in short.items()}
    return texts | parse_settings(given["texts"] or [])


def config_of(given: Mapping[str, Any], policy: str, settings: Mapping[str, object]) -> api.Config:
    lists = (given.get(name) or () for name in ("inputs", "outputs", "env", "workload", "command"))
    inputs, outputs, env, workload, command = lists
    return api.configure(
        engine=given["engine"],
        gem5=given["gem5"],
        policy=policy,
        machine=given["machine"],
        workload=workload,
        graph=given.get("graph"),
        command=command,
        programs=given.get("programs") or (),
        client=given.get("client"),
        attachments=api.Attachments(inputs, outputs, given.get("stdin"), env),
        sample=given.get("sample", False),
        settings=settings,
    )


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()


def new_folder(label: str) -> Path:
    """Creates a default --out at once, so that two commands in one second get different ones."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}"
    _DEFAULT_PARENT.mkdir(exist_ok=True)
    number = itertools.count(1)
    folder = _DEFAULT_PARENT / stem
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = _DEFAULT_PARENT / f"{stem}-{next(number)}"
        else:
            atexit.register(_remove_if_empty, folder)
            return folder
