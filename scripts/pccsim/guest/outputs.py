"""Brings what the workloads wrote into the run's folder."""

import posixpath
import shutil
from pathlib import Path

from pccsim.config.settings import Config, Workload
from pccsim.guest import host_commands
from pccsim.guest.report import Status
from pccsim.support.errors import PccsimError


def named(config: Config) -> dict[str, str]:
    """The --output files, and their paths in the guest, which copies the Nth to output.N."""
    return {name: posixpath.join(w.folder, name) for w in config.workloads for name in w.outputs}


def collect_streams(config: Config, out: Path) -> None:
    for stream in ("stdout", "stderr"):
        with (out / f"{stream}.txt").open("wb") as whole:
            for index in range(len(config.workloads)):
                if (part := out / f"guest/out/{stream}.{index}").exists():
                    with part.open("rb") as source:
                        shutil.copyfileobj(source, whole)
        if (part := out / f"guest/out/{stream}.{len(config.workloads)}").exists():
            shutil.copyfile(part, out / f"client-{stream}.txt")


def _move(copy: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    copy.rename(target)


def _collect_tree(workload: Workload, index: int, status: Status, out: Path) -> None:
    written = []
    for copy, place in status.changed.items():
        owner, _, name = place.partition("/")
        if owner == str(index) and host_commands.is_below(name):
            _move(out / "guest/out" / copy, out / "files" / name)
            written.append(name)
    host_commands.validate(workload, written, out / "files")


def collect_files(config: Config, out: Path) -> None:
    status = Status.read(out)
    for index, workload in enumerate(config.workloads):
        _collect_tree(workload, index, status, out)
    missing = []
    # These held the files' contents while the guest ran.
    for backing in (out / "guest/out").glob("spool.*"):
        backing.unlink()
    for number, name in enumerate(named(config)):
        if (copy := out / f"guest/out/output.{number}").exists():
            _move(copy, out / "files" / name)
        else:
            missing.append(name)
    if missing:
        raise PccsimError(f"the program did not write --output {missing[0]}", "workload-failed")
