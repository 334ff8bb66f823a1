"""Finds a QEMU whose plugins can read registers, or else gets Debian's."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pccsim.build import debian, packages
from pccsim.support import cache
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, cache_root, user_config
from pccsim.support.toml_files import user_path

_PROGRAM = "qemu-system-x86_64"
_OLDEST = (9, 1)
# QEMU 11 changes how a plugin reads registers.
_TOO_NEW = (11,)
_SUITE = f"{debian.SUITE}-backports"
_PACKAGE = "qemu-system-x86"
_FIX = 'Install a QEMU from 9.1 to 10, or name one as qemu = "PATH" in'


@lru_cache
def _version(program: Path, _changed: int, *env: tuple[str, str]) -> tuple[int, ...]:
    output = subprocess.run(
        [program, "--version"],
        env={**os.environ, **dict(env)},
        capture_output=True,
        text=True,
        check=False,
    ).stdout
    match = re.search(r"version (\d+)\.(\d+)\.(\d+)", output)
    return tuple(map(int, match.groups())) if match else ()


@dataclass(frozen=True)
class Qemu:
    program: Path
    env: dict[str, str] = field(default_factory=dict)

    def version(self) -> tuple[int, ...]:
        """The version is empty if the program does not run."""
        try:
            return _version(self.program, self.program.stat().st_ctime_ns, *self.env.items())
        except OSError:
            return ()

    def is_usable(self) -> bool:
        return _OLDEST <= self.version() < _TOO_NEW


def _unpacked(root: Path) -> Qemu:
    libraries = ":".join(str(root / lib / "x86_64-linux-gnu") for lib in ("usr/lib", "lib"))
    return Qemu(
        root / "usr/bin" / _PROGRAM,
        {
            "LD_LIBRARY_PATH": libraries,
            "QEMU_MODULE_DIR": str(root / "usr/lib/x86_64-linux-gnu/qemu"),
        },
    )


def _download(root: Path) -> None:
    if (mirror := debian.mirror()) is None:
        raise PccsimError(f"apt names no mirror of Debian. {_FIX} {user_config()}")
    request = ["install", "-d", "--no-install-recommends", "-t", _SUITE, _PACKAGE]
    debian.unpack(root, mirror, (debian.SUITE, _SUITE), request)
    if not _unpacked(root).is_usable():
        raise PccsimError(f"the QEMU from {_SUITE} does not run here. {_FIX} {user_config()}")


def installed() -> Qemu | None:
    """The QEMU that a run would use, if none has to be downloaded."""
    if named := user_path("qemu"):
        if not Qemu(named).is_usable():
            version = ".".join(map(str, Qemu(named).version()))
            problem = f"is QEMU {version}, which pccsim cannot use" if version else "is no QEMU"
            raise PccsimError(f"{named} {problem}. {_FIX} {user_config()}")
        return Qemu(named)
    if BUNDLE:
        return _unpacked(BUNDLE / "qemu")
    system = Qemu(Path(shutil.which(_PROGRAM) or _PROGRAM))
    return next(filter(Qemu.is_usable, (system, _unpacked(cache_root() / "qemu" / _SUITE))), None)


def find() -> Qemu:
    if found := installed():
        return found
    if os.environ.get("PCCSIM_NO_INSTALL"):
        raise PccsimError(f"no usable QEMU, and PCCSIM_NO_INSTALL is set. {_FIX} {user_config()}")
    if packages.debian_release() == "12":
        return _unpacked(cache.entry("qemu", _SUITE, _download))
    if packages.debian_release() == "13":
        packages.require([_PACKAGE])
    if found := installed():
        return found
    raise PccsimError(f"no usable QEMU. {_FIX} {user_config()}. {packages.OTHER_SYSTEMS}")
