"""Our own C and C++, compiled by SConstruct into the cache."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from pccsim.build import packages
from pccsim.support import cache, locks, process, progress
from pccsim.support.paths import SOURCES, cache_root


def compiler() -> str:
    return os.environ.get("CXX", "g++")


def build(
    target: str,
    product: str,
    title: str,
    seconds: int,
    folders: Sequence[str],
    variables: Sequence[str] = (),
    against: object = None,
    beside: Sequence[str] = (),
) -> Path:
    """Builds `target` unless the cache has its `product` for these sources.

    `against` identifies whatever else the product depends on. The files and folders in `beside`
    are kept with it, since the folder of objects holds only the sources that were built last.
    """

    def make(out: Path) -> None:
        libraries = packages.MODEL_LIBRARIES if "model" in folders else ()
        packages.require((*packages.COMPILER, *libraries))
        objects = cache_root() / "objects" / f"{target}-{cache.digest(variables, compiler())}"
        command = [sys.executable, "-m", "SCons", "-s", f"-j{process.cores()}", target]
        with locks.locked(objects), progress.step(title, seconds) as report:
            objects.mkdir(exist_ok=True)
            process.run(
                [*command, f"BUILD={objects}", f"CXX={compiler()}", *variables],
                title[0].lower() + title[1:],
                cwd=SOURCES,
                watch=lambda _: report(0),
            )
            for name in (product, *beside):
                copy = shutil.copytree if (objects / name).is_dir() else shutil.copy
                copy(objects / name, out / name)

    sources = [SOURCES / name for name in ("SConstruct", *folders)]
    return cache.entry(target, cache.digest(sources, compiler(), against, beside), make) / product


def guest() -> Path:
    """The folder of init, the workloads, the checks and the boot ROM."""
    parts = ("checks", "firmware", "include", "init", "workloads")
    folders = [*(f"disk-images/{part}" for part in parts), "model/pcc_abi.h"]
    return build("guest", "guest", "Building the guest's programs", 8, folders)


def graph_tool() -> Path:
    folders = ["tools/graph", "disk-images/include"]
    return build("tools", "graph-tool", "Building the graph tool", 8, folders)


def probe() -> Path:
    return build("probe", "calibration-probe", "Building the probe", 3, ["tools/calibrate"])


def plugin() -> Path:
    folders = ["model", "qemu-ext"]
    return build("plugin", "pccsim-qemu.so", "Building the QEMU plugin", 25, folders)
