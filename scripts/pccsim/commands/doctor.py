"""Checks what this computer has, and what a run would still have to install."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from pccsim.build import gem5, packages, qemu
from pccsim.runs import runner
from pccsim.support import process
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, cache_root
from pccsim.support.units import GIB

_LEAST_DISK = 4 * GIB


def _packages() -> str:
    names = packages.missing(packages.KERNEL_TOOLS + packages.KERNEL_SOURCE)
    if BUNDLE:
        return f"none needed: this is the bundle at {BUNDLE}"
    if names and not packages.can_install(names):
        raise PccsimError(packages.off_debian(names))
    return f"the first run installs {' '.join(names)}" if names else "all installed"


def _qemu() -> str:
    found = qemu.installed()
    if not found and packages.debian_release() in ("12", "13"):
        return "none that is usable; the first QEMU run gets Debian's"
    found = found or qemu.find()
    return f"{'.'.join(map(str, found.version()))} at {found.program}"


def _gem5(flag: Path | None) -> str:
    if gem5.named(flag) is None:
        return f"none, so runs use QEMU. For timing, {gem5.how_to_name()}"
    found = gem5.find(flag)
    found.check_loadable()
    variant = found.binary.suffix if found.binary.suffix in (".fast", ".debug") else ".opt"
    caveat = "" if found.tested else "; this version is untested, so its first run self-checks it"
    return f"{found.version}, {variant}, built by {found.compiler()}, at {found.binary}{caveat}"


def _self_check(flag: Path | None) -> str:
    runner.check_gem5(flag, again=True)
    return "passed"


def _cache() -> str:
    root = cache_root()
    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free
    if not os.access(nearest, os.W_OK) or free < _LEAST_DISK:
        raise PccsimError(f"{root} must be writable, with 4GiB free; PCCSIM_CACHE moves it")
    return f"{root}, {free // GIB}GiB free"


def _host() -> str:
    if (os.uname().sysname, os.uname().machine) != ("Linux", "x86_64"):
        raise PccsimError("pccsim needs x86-64 Linux")
    if absent := [name for name in ("setpriv", "partx") if not shutil.which(name)]:
        raise PccsimError(f"this computer lacks {absent[0]}, which is part of util-linux")
    return f"{process.cores()} cores, {process.memory() // GIB}GiB of memory"


def examine(gem5_flag: Path | None, *, self_check: bool = False) -> list[tuple[str, str, str]]:
    """Returns a row for each check: its subject, `ok` or `PROBLEM`, and the details."""
    checks: dict[str, Callable[[], str]] = {
        "host": _host,
        "packages": _packages,
        "gem5": lambda: _gem5(gem5_flag),
        "QEMU": _qemu,
        "cache": _cache,
    }
    if self_check:
        checks["self-check"] = lambda: _self_check(gem5_flag)
    rows = []
    for subject, check in checks.items():
        try:
            rows.append((subject, "ok", check()))
        except (PccsimError, OSError) as error:
            rows.append((subject, "PROBLEM", str(error)))
    return rows
