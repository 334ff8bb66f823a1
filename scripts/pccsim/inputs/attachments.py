"""Checks a program's --input, --output, --stdin and --env, and places the files in the guest."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pccsim.support.errors import PccsimError
from pccsim.support.toml_files import Table

WORKING_FOLDER = "/work"
"""Where a suite's program runs, or any program if the guest cannot use the current folder."""
_GUESTS_OWN = ("/host", "/proc", "/sys", "/dev", "/init")
_SCRIPTS = (".py", ".sh", ".pl", ".rb", ".js", ".lua", ".php", ".r", ".awk", ".java", ".jar")


def _overlap(a: str, b: str) -> bool:
    return PurePosixPath(a).is_relative_to(b) or PurePosixPath(b).is_relative_to(a)


def _existing(flag: str, name: str, *, folder_too: bool) -> str:
    path = Path(name)
    if not (path.is_file() or (folder_too and path.is_dir())):
        raise PccsimError(f"{flag} {name}: there is no such file{' or folder' * folder_too}")
    return str(path.resolve())


@dataclass(frozen=True)
class Attachments:
    """The flags as they were typed. The program sees each file at its path on the host."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    stdin: str | None = None
    environment: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def _working_folder(self) -> str:
        here = Path.cwd()
        taken = (*_GUESTS_OWN, *(name for name in self.inputs if name.startswith("/")))
        is_taken = any(here.is_relative_to(posixpath.normpath(name)) for name in taken)
        return WORKING_FOLDER if is_taken else str(here)

    def _placed(self, folder: str) -> dict[str, str]:
        placed: dict[str, str] = {}
        for name in self.inputs:
            path = _existing("--input", name, folder_too=True)
            place = posixpath.normpath(posixpath.join(folder, name))
            if PurePosixPath(folder).is_relative_to(place) or place == "/tmp":
                raise PccsimError(f"--input {name}: name the files or folders inside it")
            for other in _GUESTS_OWN:
                if _overlap(place, other):
                    raise PccsimError(f"--input {name} overlaps {other} in the guest")
            placed[place] = path
        return {
            place: path
            for place, path in placed.items()
            if not any(str(parent) in placed for parent in PurePosixPath(place).parents)
        }

    def table(self, command: Sequence[str] = ()) -> Table:
        """The fields of a Workload. A script that the command names is an input too."""
        folder = self._working_folder()
        placed = self._placed(folder)
        outputs = [posixpath.normpath(name) for name in self.outputs]
        for name in outputs:
            if name.startswith("/") or name.split("/")[0] in (".", ".."):
                raise PccsimError(f"--output {name}: name a file below the working folder")
            if any(_overlap(posixpath.join(folder, name), place) for place in placed):
                raise PccsimError(f"--output {name} lies in an --input, and those are read-only")
        for word in command[1:]:
            # Path.is_file() raises for an argument that is too long to be a name.
            if word.lower().endswith(_SCRIPTS) and os.path.isfile(word):  # noqa: PTH113
                place = posixpath.normpath(posixpath.join(folder, word))
                taken = (*_GUESTS_OWN, *placed, *(posixpath.join(folder, name) for name in outputs))
                if not any(_overlap(place, other) for other in taken):
                    placed[place] = str(Path(word).resolve())
        pairs = [text.partition("=") for text in self.environment]
        for name, equals, _ in pairs:
            if not (name and equals):
                raise PccsimError(f"--env {name} must be NAME=VALUE")
        return {
            "folder": folder,
            "inputs": placed,
            "outputs": outputs,
            "stdin": self.stdin and _existing("--stdin", self.stdin, folder_too=False),
            "environment": {name: value for name, _, value in pairs},
        }
