"""Records the size, time and hash of a cache entry's files (its seal), to detect later damage."""

import hashlib
import json
import os
from pathlib import Path

SEAL = ".seal"
# A larger file whose time has changed is taken as damaged, since hashing it would be slow.
_HASH_UP_TO = 256 << 20


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _content(name: str, size: int) -> str | None:
    if (path := Path(name)).is_symlink():
        return str(path.readlink())
    return sha256(path) if size <= _HASH_UP_TO else None


def seal(folder: Path) -> None:
    files = {}
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names if name != SEAL):
            status = os.lstat(path)
            size, time = status.st_size, status.st_mtime_ns
            files[path.removeprefix(f"{folder}/")] = (size, time, _content(path, size))
    (folder / SEAL).write_text(json.dumps(files))


def is_intact(folder: Path) -> bool:
    """Checks the seal. Only files whose times have changed, as in a copied cache, are hashed."""
    try:
        for name, (size, time, content) in json.loads((folder / SEAL).read_bytes()).items():
            path = f"{folder}/{name}"
            status = os.lstat(path)
            if status.st_size != size:
                return False
            if status.st_mtime_ns != time and (not content or _content(path, size) != content):
                return False
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    return True
