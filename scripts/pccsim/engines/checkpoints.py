"""Stages of a run that are kept in the cache."""

import shutil
from collections.abc import Callable
from pathlib import Path

from pccsim.engines.base import Json
from pccsim.guest import system_files
from pccsim.support.errors import PccsimError
from pccsim.support.seals import SEAL


class EndedEarlyError(Exception):
    """The guest finished or panicked before the stage that was wanted."""

    def __init__(self, outcome: Json) -> None:
        self.outcome = outcome


def copy_logs(folder: Path, out: Path) -> None:
    """All of a simulation's folder but its bulk."""
    bulk = shutil.ignore_patterns("checkpoint", "snapshots", "boot", "in", SEAL)
    shutil.copytree(folder, out, symlinks=True, dirs_exist_ok=True, ignore=bulk)


def stage(kind: str, key: str, make: Callable[[Path], None], out: Path) -> Path:
    """A cache entry. If making it fails, its logs go to `out`, and the error names that."""

    def guarded(folder: Path) -> None:
        try:
            make(folder)
        except (PccsimError, EndedEarlyError) as error:
            copy_logs(folder, out)
            if isinstance(error, PccsimError):
                raise PccsimError(str(error).replace(str(folder), str(out)), error.status) from None
            raise
        system_files.record(folder)

    return system_files.entry(kind, key, guarded)
