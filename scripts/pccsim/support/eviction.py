"""Keeps the cache's large entries under a limit, and never removes one that a run is using.

A run holds a shared lock on KEY.use for each entry that it has asked for. The file also holds
the entry's size, and its time is that of the last use. Locks and renames are safe on NFS.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from pccsim.support import locks
from pccsim.support.errors import PccsimError
from pccsim.support.toml_files import user_value
from pccsim.support.units import parse_size

_BULKY = (
    *(f"gem5-{stage}" for stage in ("booted", "loaded", "parked")),
    *(f"qemu-{stage}" for stage in ("booted", "aged", "loaded", "paused")),
    *("graphs", "snapshots", "windows"),
)
_DEFAULT_LIMIT = "50GiB"
_leases: ContextVar[ExitStack | None] = ContextVar("leases", default=None)


def limit() -> int:
    text = os.environ.get("PCCSIM_CACHE_LIMIT") or user_value("cache_limit") or _DEFAULT_LIMIT
    try:
        return parse_size(text)
    except ValueError as error:
        raise PccsimError(f"the cache's limit: {error}") from None


@contextmanager
def leasing() -> Iterator[None]:
    """Protects from eviction every entry that this thread asks for, until the block ends."""
    with ExitStack() as stack:
        token = _leases.set(stack)
        try:
            yield
        finally:
            _leases.reset(token)


def _record(entry: Path) -> Path:
    return entry.with_name(entry.name + ".use")


@contextmanager
def holding(entry: Path) -> Iterator[None]:
    entry.parent.mkdir(parents=True, exist_ok=True)
    # Opened so, the record can be locked in a cache that is read-only.
    descriptor = os.open(_record(entry), os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        with suppress(OSError):
            os.utime(descriptor)
        locks.take(descriptor, _record(entry), fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def lease(entry: Path) -> None:
    if entry.parent.name in _BULKY:
        with ExitStack() as now:
            (_leases.get() or now).enter_context(holding(entry))


def _size(entry: Path) -> int:
    """A file with several hard links is shared among the entries that hold them."""
    files = (Path(folder, name) for folder, _, names in os.walk(entry) for name in names)
    if (text := _record(entry).read_bytes()).isdigit() and entry.parent.name != "snapshots":
        return int(text)
    size = sum(512 * status.st_blocks // status.st_nlink for status in map(Path.lstat, files))
    _record(entry).write_text(str(size))
    return size


def remove_if_idle(entry: Path) -> bool:
    with _record(entry).open("r+") as lock:
        if not locks.try_lock(lock.fileno(), _record(entry)):
            return False
        doomed = entry.with_name(entry.name + ".partial")
        shutil.rmtree(doomed, ignore_errors=True)
        with suppress(FileNotFoundError):
            entry.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)
        lock.truncate(0)
    return True


def make_room(newest: Path) -> None:
    """Removes the entries that were used longest ago, until all fit."""
    if newest.parent.name not in _BULKY:
        return
    entries = []
    for kind in _BULKY:
        for record in (newest.parents[1] / kind).glob("*.use"):
            # Another run may remove the entry meanwhile.
            with suppress(FileNotFoundError):
                if (entry := record.with_suffix("")).is_dir():
                    entries.append((record.stat().st_mtime, _size(entry), entry))
    excess = sum(size for _, size, _ in entries) - limit()
    for _, size, entry in sorted(entries):
        if excess > 0 and entry != newest and remove_if_idle(entry):
            excess -= size
