"""What goes into the guest with a user's program, and what comes back."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pccsim.config.files import Table
from pccsim.errors import PccsimError

WORKING_FOLDER = "/work"
_GUESTS_OWN = ("/host", "/proc", "/sys", "/dev", "/init")


def _overlap(a: str, b: str) -> bool:
    return PurePosixPath(a).is_relative_to(b) or PurePosixPath(b).is_relative_to(a)


def _existing(flag: str, name: str, *, folder_too: bool) -> str:
    path = Path(name)
    if not (path.is_file() or (folder_too and path.is_dir())):
        raise PccsimError(f"{flag} {name}: there is no such file{' or folder' * folder_too}")
    return str(path.resolve())


@dataclass(frozen=True)
class Attachments:
    """As typed: each path is the same for the program as it is on the host."""

    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    stdin: str | None = None
    environment: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def _placed(self) -> dict[str, str]:
        placed: dict[str, str] = {}
        for name in self.inputs:
            path = _existing("--input", name, folder_too=True)
            place = posixpath.normpath(posixpath.join(WORKING_FOLDER, name))
            if PurePosixPath(WORKING_FOLDER).is_relative_to(place) or place == "/tmp":
                raise PccsimError(f"--input {name}: name the files or folders inside it")
            for other in (*_GUESTS_OWN, *placed):
                if _overlap(place, other):
                    raise PccsimError(f"--input {name} overlaps {other} in the guest")
            placed[place] = path
        return placed

    def table(self) -> Table:
        """The fields of a Workload."""
        placed = self._placed()
        outputs = [posixpath.normpath(name) for name in self.outputs]
        for name in outputs:
            if name.startswith("/") or name.split("/")[0] in (".", ".."):
                raise PccsimError(f"--output {name}: name a file below the working folder")
            if any(_overlap(f"{WORKING_FOLDER}/{name}", place) for place in placed):
                raise PccsimError(f"--output {name} lies in an --input, and those are read-only")
        pairs = [text.partition("=") for text in self.environment]
        for name, equals, _ in pairs:
            if not (name and equals):
                raise PccsimError(f"--env {name} must be NAME=VALUE")
        return {
            "inputs": placed,
            "outputs": outputs,
            "stdin": self.stdin and _existing("--stdin", self.stdin, folder_too=False),
            "environment": {name: value for name, _, value in pairs},
        }
