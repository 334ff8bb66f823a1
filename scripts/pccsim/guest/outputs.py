"""Brings what the workloads wrote into the run's folder."""

import posixpath
import shutil
from pathlib import Path

from pccsim.config.settings import Config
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


def collect_files(config: Config, out: Path) -> None:
    missing = []
    # These held the files' contents while the guest ran.
    for backing in (out / "guest/out").glob("spool.*"):
        backing.unlink()
    for number, name in enumerate(named(config)):
        copy, target = out / f"guest/out/output.{number}", out / "files" / name
        if copy.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            copy.rename(target)
        else:
            missing.append(name)
    if missing:
        raise PccsimError(f"the program did not write --output {missing[0]}", "workload-failed")
