"""Brings what the workloads wrote into the run's folder."""

import os
import shutil
from pathlib import Path

from pccsim.config.attachments import WORKING_FOLDER
from pccsim.config.settings import Config
from pccsim.errors import PccsimError


def named(config: Config) -> list[str]:
    """The files to bring back. The guest copies the Nth to output.N."""
    return list(dict.fromkeys(name for w in config.workloads for name in w.outputs))


def collect_streams(config: Config, out: Path) -> None:
    for stream in ("stdout", "stderr"):
        with (out / f"{stream}.txt").open("wb") as whole:
            for index in range(len(config.workloads)):
                if (part := out / f"guest/out/{stream}.{index}").exists():
                    with part.open("rb") as source:
                        shutil.copyfileobj(source, whole)


def collect_files(config: Config, out: Path) -> None:
    missing = []
    for number, name in enumerate(named(config)):
        copy, target = out / f"guest/out/output.{number}", out / "files" / name
        heading = os.fsencode(f"\n@@ {WORKING_FOLDER}/{name}\n")
        with copy.open("rb") as source:
            if source.read(len(heading)) != heading:
                missing.append(name)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as stream:
                shutil.copyfileobj(source, stream)
        copy.unlink()
    if missing:
        raise PccsimError(f"the program did not write --output {missing[0]}", "workload-failed")
