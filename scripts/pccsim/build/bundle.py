"""Makes a bundle: a folder that runs pccsim from any path, with no root, no apt and no network."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from pccsim.build import gem5, kernel, native, qemu
from pccsim.support import claims, process, progress, versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, SOURCES

_PARTS = "configs disk-images examples gem5-ext guest-kernel model qemu-ext tools"
# glibc's libraries are left out, because they must match the loader of the computer that runs them.
_GLIBC = re.compile(r"lib(c|m|dl|pthread|rt|resolv|util)\.so")
_LAUNCHER = """#!/bin/sh
PCCSIM_BUNDLE=$(dirname "$(readlink -f "$0")")
export PCCSIM_BUNDLE
exec /lib64/ld-linux-x86-64.so.2 --library-path "$PCCSIM_BUNDLE/python/lib" \\
    "$PCCSIM_BUNDLE/python/bin/python3" -I -B {}"$@"
"""


def _copy_libraries(binaries: Iterable[Path], env: Mapping[str, str], target: Path) -> None:
    command = ["ldd", *map(str, binaries)]
    listing = subprocess.run(command, env={**os.environ, **env}, capture_output=True, check=False)
    target.mkdir(parents=True, exist_ok=True)
    for name, path in set(re.findall(r"\t(\S+) => (/.*) \(0x", os.fsdecode(listing.stdout))):
        if not _GLIBC.match(name) and "/" not in name:
            shutil.copy(path, target / name)


def _distributions() -> Iterable[metadata.Distribution]:
    project = SOURCES / "pyproject.toml"
    wanted = (
        tomllib.loads(project.read_text())["project"]["dependencies"]
        if project.exists()
        else metadata.requires("pccsim") or []
    )
    found: dict[str, metadata.Distribution] = {}
    while wanted:
        requirement = Requirement(wanted.pop())
        needed = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if needed and requirement.name not in found:
            found[requirement.name] = metadata.distribution(requirement.name)
            wanted += found[requirement.name].requires or []
    return found.values()


def _copy_python(root: Path) -> None:
    library = root / f"lib/python{sysconfig.get_python_version()}"
    unwanted = shutil.ignore_patterns(
        "test", "site-packages", "dist-packages", "config-3*", "sitecustomize.py", "*.opt-?.pyc"
    )
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=unwanted)
    program = Path(sys.executable).resolve()
    (root / "bin").mkdir()
    shutil.copy(program, root / "bin/python3")
    for distribution in _distributions():
        for file in distribution.files or ():
            origin = Path(str(distribution.locate_file(file)))
            if file.parts[0] != ".." and "tests" not in file.parts and origin.is_file():
                (library / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(origin, library / file)
    package = library / "pccsim"
    compiled = shutil.ignore_patterns("__pycache__", "_sources")
    shutil.copytree(Path(__file__).parents[1], package, ignore=compiled)
    for part in _PARTS.split():
        shutil.copytree(SOURCES / part, package / "_sources" / part, ignore=compiled)
    versions.write_commit(package / "_sources")
    for part in ("SConstruct", "scripts/install-packages"):
        shutil.copy(SOURCES / part, package / "_sources" / part)
    _copy_libraries([program, *library.glob("lib-dynload/*.so")], {}, root / "lib")


def _copy_qemu(root: Path) -> None:
    found, libraries = qemu.find(), root / "usr/lib/x86_64-linux-gnu"
    prefix = found.program.resolve().parents[1]
    modules = list(prefix.glob("lib*/**/qemu/accel-*-x86_64.so"))
    _copy_libraries([found.program, native.plugin(), *modules], found.env, libraries)
    for folder, files in ((root / "usr/bin", [found.program]), (libraries / "qemu", modules)):
        folder.mkdir()
        for file in files:
            shutil.copy(file, folder)


def prepare(
    out: Path, binary: Path | None, source: Path | None, images: Sequence[Path], *, debug: bool
) -> Path:
    """Returns the bundle's launcher, which is written last."""
    if BUNDLE:
        raise PccsimError("this is a bundle already; copy its folder")
    for image in images:
        if not image.is_file():
            raise PccsimError(f"--image {image} is not a file")
    if len({image.name for image in images}) < len(images):
        raise PccsimError("two --image files have the same name, and a bundle keeps them together")
    module = [gem5.find(binary).module()] if gem5.named(binary) else []
    with claims.claimed(out) as out:
        kernels = [kernel.vmlinux(source, debug=each) for each in {False, debug}]
        built = (*kernels, *module, native.guest(), native.plugin(), native.graph_tool())
        with progress.step("Copying into the bundle"):
            for entry in (product.parent for product in built):
                copy = out / "cache" / entry.parent.name / entry.name
                shutil.copytree(entry, copy, symlinks=True)
            (out / "linux-origin").write_text(kernel.origin_of(source))
            _copy_python(out / "python")
            _copy_qemu(out / "qemu")
            for image in images:
                (out / "images").mkdir(exist_ok=True)
                command: process.Command = ["cp", "--sparse=always", "--", image, out / "images"]
                process.run(command, f"copying {image}")
        for name, words in (("python3", ""), ("pccsim", "-m pccsim ")):
            (out / name).write_text(_LAUNCHER.format(words))
            (out / name).chmod(0o755)
    return out / "pccsim"
