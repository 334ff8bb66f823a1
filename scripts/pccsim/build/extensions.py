"""A user's own tracker, MMU plug-in and policy, each built from one file."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from pccsim.build import native, packages
from pccsim.support import cache, process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

_DRIVER = SOURCES / "guest-kernel"


def _copy(source: Path, target: Path) -> None:
    """The compiler's messages then name the user's own file."""
    name = json.dumps(str(source), ensure_ascii=False).encode(errors="surrogateescape")
    target.write_bytes(
        b"#line 1 " + name + b"\n" + source.read_bytes().removeprefix(b"\xef\xbb\xbf")
    )


def _library(source: Path, setting: str, *helpers: Path) -> Path:
    """What either engine loads."""
    if source.suffix == ".so":
        return source
    if source.suffix.lower() not in (".cc", ".cpp", ".cxx"):
        raise PccsimError(f"{setting}.file: {source} must be .cc, .cpp or .so")

    def make(out: Path) -> None:
        packages.require(packages.COMPILER)
        _copy(source, out / f"{setting}.cc")
        flags = ["-std=c++17", "-O2", "-g", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden"]
        files: process.Command = ["-I", SOURCES, f"{setting}.cc", *helpers]
        with progress.step(f"Compiling {source.name}", 4):
            command = [native.compiler(), *flags, *files, "-Wl,-z,defs", "-o", f"{setting}.so"]
            process.run(command, f"compiling {source}", cwd=out)

    key = cache.digest(source, setting, SOURCES / "model", native.compiler())
    return cache.entry("trackers", key, make) / f"{setting}.so"


def tracker(source: Path) -> Path:
    # The PCC's own tables come along, for trackers to build on.
    return _library(source, "tracker", SOURCES / "model/pcc.cc")


def mmu_plugin(source: Path) -> Path:
    return _library(source, "mmu")


def policy(source: Path, vmlinux: Path) -> Path:
    """The module for this kernel."""
    if source.suffix == ".ko":
        return source

    def make(out: Path) -> None:
        packages.require(packages.MODULE_TOOLS)
        with tempfile.TemporaryDirectory() as name, progress.step(f"Compiling {source.name}", 4):
            work, headers = Path(name), vmlinux.parent / "headers"
            if not re.fullmatch(r"[\w/.+-]+", str(headers.resolve())):
                # Kbuild cannot work under a path with a space or the like.
                headers = shutil.copytree(headers, work / "headers", symlinks=True)
            interface = (_DRIVER / "src/mm/pcc/policy.h", SOURCES / "model/pcc_abi.h")
            for file in (*(_DRIVER / "module").iterdir(), *interface):
                shutil.copyfile(file, work / file.name)
            _copy(source, work / "policy.c")
            command: process.Command = ["make", "-s", "-C", headers, f"M={work}", "modules"]
            process.run([*command, f"-j{process.cores()}"], f"compiling {source}")
            shutil.copyfile(work / "user_policy.ko", out / "user_policy.ko")

    key = cache.digest(source, vmlinux, _DRIVER / "module")
    return cache.entry("policies", key, make) / "user_policy.ko"
