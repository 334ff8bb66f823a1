"""Runs the commands of a suite that are not measured. They run on the host, in folders of ours."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from pccsim.config.settings import HostCommand, Workload
from pccsim.support import cache, process, progress
from pccsim.support.errors import PccsimError

_REDIRECT = 'i=$1 o=$2 e=$3; shift 3; exec "$@" <"$i" >"$o" 2>>"$e"'


def is_below(name: str) -> bool:
    """Whether the path stays within the folder that it starts from."""
    return not name.startswith("/") and ".." not in name.split("/")


def _run(step: HostCommand, workload: Workload, folder: Path) -> None:
    """An argument that names a file of the user's folder gets the one in `folder`."""
    own = f"{workload.tree}/"
    program, *arguments = step.command
    words = [program, *(word.removeprefix(own) for word in arguments)]
    streams = step.stdin or "/dev/null", step.stdout or "/dev/null", step.stderr or "/dev/stderr"
    try:
        command = ["sh", "-c", _REDIRECT, "sh", *streams, *words]
        process.run(
            command, f"{Path(program).name}, on the host,", cwd=folder, env=workload.environment
        )
    except PccsimError as error:
        errors = folder / (step.stderr or "")
        said = process.tail(errors.read_text(errors="replace"), 5) if errors.is_file() else ""
        raise PccsimError(f"{error}{said}", "workload-failed") from None


def starting_tree(workload: Workload) -> Path:
    """The workload's tree, as the commands before it leave it."""
    assert workload.tree is not None
    tree = Path(workload.tree)

    def make(out: Path) -> None:
        shutil.copytree(tree, out / "tree")
        for name in filter(is_below, workload.leftovers):
            (out / "tree" / name).unlink(missing_ok=True)
        with progress.step(f"Running the earlier commands of {workload.name} on the host"):
            for step in workload.before:
                _run(step, workload, out / "tree")

    if not workload.before:
        return tree
    key = cache.digest(tree, workload.model_dump(include={"before", "environment", "leftovers"}))
    return cache.entry("trees", key, make) / "tree"


def validate(workload: Workload, written: Collection[str], files: Path) -> None:
    """Runs each validator that names a file in `written`, and adds its output to `files`."""
    for step in workload.validators:
        named = [
            word.removeprefix(f"{workload.tree}/")
            for word in (*step.command[1:], step.stdin)
            if word
        ]
        if not set(named) & set(written):
            continue
        with tempfile.TemporaryDirectory(dir=files.parent) as scratch:
            for name in filter(is_below, named):
                source = (files if name in written else starting_tree(workload)) / name
                if os.path.isfile(source):  # noqa: PTH113 (the word may be too long for Path)
                    Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, Path(scratch, name))
            _run(step, workload, Path(scratch))
            for name in filter(is_below, filter(None, [step.stdout, step.stderr])):
                shutil.copy(Path(scratch, name), files / name)
