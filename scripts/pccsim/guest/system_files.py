"""Records which of the host's system files a guest used, and notices when they change.

That is known only after a simulation, so it cannot be part of the key that finds the
simulation's result. If a result's files have changed, a new key is made from the old one and them.
"""

import json
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pccsim.support import cache

RECORD = "system-files.json"
# The letters in the model's log.
_USES = {"s": "found", "l": "listed", "r": "read", "p": "permissions"}
_ACL = "system.posix_acl_access"

Record = dict[str, dict[str, str]]
"""For each kind of use, the paths and what the guest saw there."""


def _seen(use: str, path: Path) -> str:
    try:
        status = path.lstat()
        if use == "permissions":
            acl = ""
            with suppress(OSError):  # most files have none
                acl = " " + os.getxattr(path, _ACL).hex()
            return f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid}{acl}"
        if use == "listed":
            return cache.digest(sorted(child.name for child in path.iterdir()))
        if stat.S_ISLNK(status.st_mode):
            return f"a link to {path.readlink()}"
        if not stat.S_ISREG(status.st_mode):
            return "a folder" if stat.S_ISDIR(status.st_mode) else "absent"
        if use == "read":
            return cache.file_hash(path)
    except OSError:
        return "absent"
    return f"{stat.filemode(status.st_mode)} {status.st_size} {int(status.st_mtime)}"


def _look_at(uses: Iterable[tuple[str, str]]) -> Record:
    found: Record = {}
    for use, path in sorted(uses):
        found.setdefault(use, {})[path] = _seen(use, Path(path))
    return found


def _save(found: Record, file: Path) -> None:
    if found:
        cache.write_atomically(file, json.dumps(found, indent=1) + "\n")


def record(simulation: Path, folder: Path | None = None) -> Record:
    """Writes RECORD for a finished simulation, by default in its own folder."""
    log = simulation / "guest/out/system-files"
    entries = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
    found = _look_at({(_USES[entry[0]], entry[1:]) for entry in entries})
    _save(found, (folder or simulation) / RECORD)
    return found


def _then_and_now(file: Path) -> tuple[Record, Record]:
    then = json.loads(file.read_text()) if file.exists() else {}
    return then, _look_at((use, path) for use, paths in then.items() for path in paths)


def are_unchanged(folder: Path) -> bool:
    then, now = _then_and_now(folder / RECORD)
    return then == now


def adopt(folder: Path) -> None:
    """Takes over a result from another computer, so that changes are judged by this one's files."""
    _save(_then_and_now(folder / RECORD)[1], folder / f"local-{RECORD}")


def current_key(parent: Path, key: str) -> str:
    """Returns `key`, or a new key if the result in `parent`/`key` used files that have changed."""
    while True:
        local = parent / key / f"local-{RECORD}"
        try:
            then, now = _then_and_now(local if local.exists() else parent / key / RECORD)
        except ValueError:  # a damaged record
            then, now = {"": {}}, {}
        if then == now:
            return key
        key = cache.digest(key, now)


def entry(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """As cache.entry, for a `make` that simulates and calls record()."""
    return cache.entry(kind, current_key(cache.folder_of(kind), key), make)
