"""The cache of builds and checkpoints. Each entry is a folder, named by a hash of its inputs.

An entry appears only once it is whole, and one that has been damaged since is made again.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from pccsim.support import eviction, process, seals
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, cache_root

_REMEMBER_ABOVE = 4 << 20
MAX_FILES = 1_000_000

made: list[Path] = []
"""The entries that this process has made, from which a Slurm job knows that it has got further."""


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            stream.write(text)
            stream.flush()
            # NFS does not report a full disk until the data is synced.
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@lru_cache
def _remembered_hash(path: Path, stamp: tuple[int, ...]) -> str:
    memo = cache_root() / "hashes" / digest(str(path), stamp)
    if not (memo.exists() and re.fullmatch(rb"[0-9a-f]{64}", memo.read_bytes())):
        memo.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(memo, seals.sha256(path))
    return memo.read_text()


def file_hash(path: Path) -> str:
    """The file's SHA-256. A large file's is remembered until the file changes."""
    status = path.stat()
    if status.st_size < _REMEMBER_ABOVE:
        return seals.sha256(path)
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered_hash(path.resolve(), stamp)


def files_under(folder: Path) -> list[Path]:
    """Every file below `folder`, through symbolic links, in a fixed order."""
    files: list[Path] = []
    above = {folder: {folder.resolve()}}
    for parent, children, names in os.walk(folder, followlinks=True):
        # A link to a folder that is already being walked would lead round for ever.
        real = {name: Path(parent, name).resolve() for name in children if name != "__pycache__"}
        ancestors = above.pop(Path(parent))
        children[:] = [name for name, path in real.items() if path not in ancestors]
        above |= {Path(parent, name): {*ancestors, real[name]} for name in children}
        files += (Path(parent, name) for name in names)
        if len(files) > MAX_FILES:
            raise PccsimError(
                f"{folder} holds over {MAX_FILES:,} files, which is the limit", "limit"
            )
    return sorted(files)


def _content(value: object) -> object:
    if not isinstance(value, Path):
        raise TypeError(f"cannot key a cache entry by {value!r}")
    if value.is_dir():
        return {str(f.relative_to(value)): file_hash(f) for f in files_under(value) if f.is_file()}
    return file_hash(value)


def digest(*parts: object) -> str:
    """Hashes JSON-like values into a key. A Path stands for the content of its file or folder."""
    text = json.dumps(parts, default=_content, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds a lock on `path` against other threads and processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(path.name + ".lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                process.pause(0.1)
        yield


def folder_of(kind: str) -> Path:
    return cache_root() / kind


def entry(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """Returns the folder for `key`. If it does not exist yet, `make` is called to fill it."""
    if BUNDLE and (BUNDLE / "cache" / kind / key).is_dir():
        return BUNDLE / "cache" / kind / key
    final = folder_of(kind) / key
    eviction.lease(final)
    if seals.is_intact(final):
        return final
    with locked(final):
        if seals.is_intact(final):
            return final
        if final.exists():
            shutil.rmtree(final)
        partial = final.with_name(key + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            make(partial)
            seals.seal(partial)
            partial.rename(final)
            made.append(final)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    eviction.make_room(final)
    return final
