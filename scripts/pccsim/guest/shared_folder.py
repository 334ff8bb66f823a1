"""Makes a simulation's folder `guest`, which the guest mounts at /host.

The host's files are named in a table, and are never linked to, so that an archive of the folder
cannot take them along. model/sim/host_files.hh describes the tables.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.guest import programs
from pccsim.guest.script import FILLER, Job
from pccsim.support import cache

_SCRIPTS = ("age", "load", "begin", "resume", "end", "finish")


def _write_words(file: Path, lines: Iterable[Iterable[object]]) -> None:
    file.write_bytes(b"".join(os.fsencode(f"{word}\0") for line in lines for word in line))


def _kind(path: Path) -> str:
    """The cache is private, but a graph in it was made for the workload to read."""
    return "public" if path.is_relative_to(cache.folder_of("graphs")) else "input"


def install(config: Config, job: Job, out: Path) -> None:
    shared = out / "guest/in"
    (shared / "job").mkdir(parents=True)
    (out / "guest/out").mkdir()
    for name in _SCRIPTS:
        _write_words(shared / "job" / name, ([len(line), *line] for line in getattr(job, name)))
    with (shared / FILLER).open("wb") as filler:
        filler.truncate(job.filler_bytes)

    shown = [(_kind(path), name, path) for name, path in (job.files | job.late_files).items()]
    shown += [("system", f"system/{n}", Path(path)) for n, path in enumerate(job.system_folders)]
    for _, name, _ in shown:
        (shared / name).parent.mkdir(parents=True, exist_ok=True)
    _write_words(out / "guest/shown", shown)
    users = [(*programs.ids_of(w.user), w.folder) for w in config.workloads if w.user]
    _write_words(out / "guest/users", (user for user in users if user[0] != 0))
