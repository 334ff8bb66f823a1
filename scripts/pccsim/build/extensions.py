"""A user's own tracker and policy, each built from one file."""

import json
import shutil
from pathlib import Path

from pccsim import cache, process, progress
from pccsim.build import native, packages
from pccsim.errors import PccsimError
from pccsim.paths import SOURCES

_DRIVER = SOURCES / "guest-kernel"


def _copy(source: Path, target: Path) -> None:
    """The compiler's messages then name the user's own file."""
    name = json.dumps(str(source), ensure_ascii=False).encode(errors="surrogateescape")
    target.write_bytes(
        b"#line 1 " + name + b"\n" + source.read_bytes().removeprefix(b"\xef\xbb\xbf")
    )


def tracker(source: Path) -> Path:
    """The library that either engine loads."""
    if source.suffix == ".so":
        return source
    if source.suffix.lower() not in (".cc", ".cpp", ".cxx"):
        raise PccsimError(f"tracker.file: {source} must be .cc, .cpp or .so")

    def make(out: Path) -> None:
        packages.require(packages.COMPILER)
        _copy(source, out / "tracker.cc")
        flags = ["-std=c++17", "-O2", "-g", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden"]
        # The PCC's own tables come along, for trackers to build on.
        files: process.Command = ["-I", SOURCES, "tracker.cc", SOURCES / "model/pcc.cc"]
        with progress.step(f"Compiling {source.name}", 4):
            command = [native.compiler(), *flags, *files, "-Wl,-z,defs", "-o", "tracker.so"]
            process.run(command, f"compiling {source}", cwd=out)

    key = cache.digest(source, SOURCES / "model", native.compiler())
    return cache.entry("trackers", key, make) / "tracker.so"


def policy(source: Path, vmlinux: Path) -> Path:
    """The module for this kernel."""
    if source.suffix == ".ko":
        return source

    def make(out: Path) -> None:
        packages.require(packages.MODULE_TOOLS)
        shutil.copytree(_DRIVER / "module", out, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for header in (_DRIVER / "src/mm/pcc/policy.h", SOURCES / "model/pcc_abi.h"):
            shutil.copyfile(header, out / header.name)
        out.chmod(0o755)
        _copy(source, out / "policy.c")
        with progress.step(f"Compiling {source.name}", 6):
            command: process.Command = ["make", "-s", "-C", vmlinux.parent / "headers", f"M={out}"]
            process.run([*command, f"-j{process.cores()}", "modules"], f"compiling {source}")

    key = cache.digest(source, vmlinux, _DRIVER / "module")
    return cache.entry("policies", key, make) / "user_policy.ko"
