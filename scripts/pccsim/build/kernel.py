"""The guest kernel: a Linux 6.12 tree, our hook patches, our files and our config."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from pccsim.build import packages
from pccsim.support import cache, locks, process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, SOURCES, cache_root

_OURS = SOURCES / "guest-kernel"
_ABI = SOURCES / "model" / "pcc_abi.h"
TESTED = "6.12.117 and 6.12.122"
STRIPPED = "vmlinux.stripped"
"""Beside vmlinux. Symbols would add over a second to each start of gem5."""
_OBJECTS = {False: 1280, True: 1360}  # in a whole build, for the progress display
# Line numbers for panics and gdb, at little cost in build time.
_LINE_NUMBERS = "KCFLAGS=-g1 -fdebug-prefix-map={tree}/="
_KEEP_HEADERS = '$(srctree)/scripts/package/install-extmod-build "$$PCCSIM_HEADERS"'
_REPRODUCIBLE = {
    "KBUILD_BUILD_TIMESTAMP": "Thu Jan  1 00:00:00 UTC 1970",
    "KBUILD_BUILD_USER": "pccsim",
    "KBUILD_BUILD_HOST": "pccsim",
    "KBUILD_BUILD_VERSION": "1",
}


def _fingerprint(source: Path) -> str:
    if source.is_file():
        return cache.file_hash(source)
    if not (source / "Kbuild").is_file():
        raise PccsimError(f"kernel.source: {source} is neither a Linux tree nor a tarball of one")
    files = (f for f in cache.files_under(source) if ".git" not in f.parts and f.exists())
    return cache.digest([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])


def _check_version(tree: Path, source: Path) -> None:
    version = release_of(tree).rpartition(".")[0]
    if version != "6.12":
        found = f"Linux {version}" if version else "no Linux tree"
        raise PccsimError(f"kernel.source: {source} holds {found}; the guest needs Linux 6.12.y")


def _unpack(source: Path, folder: Path) -> None:
    tree = folder / "original"
    with progress.step("Unpacking Linux", expected_seconds=30) as report:
        if source.is_dir():
            _check_version(source, source)
            shutil.copytree(source, tree, symlinks=True, ignore=shutil.ignore_patterns(".git"))
            process.run(["make", "mrproper"], "cleaning the copied kernel tree", cwd=tree)
        else:
            tree.mkdir()
            command: process.Command = ["tar", "-xf", source, "--strip-components=1"]
            process.run(command, f"unpacking {source}", cwd=tree, watch=lambda _: report(0))
            _check_version(tree, source)


def release_of(tree: Path) -> str:
    """Such as 6.12.48."""
    makefile = tree / "Makefile"
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    return ".".join(re.findall(r"^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)$", text, re.MULTILINE))


def apply_patches(tree: Path, release: str) -> None:
    for patch in sorted((_OURS / "patches").glob("*.patch")):
        command: process.Command = ["patch", "-p1", "--batch", "--forward", "-F0", "-i", patch]
        try:
            process.run([*command, "--no-backup-if-mismatch"], "it", cwd=tree)
        except PccsimError as error:
            raise PccsimError(
                f"{patch.name} does not fit Linux {release}. pccsim is tested with {TESTED}, so "
                f"give one of those with --kernel-tree. When applied, {error}"
            ) from None


def _our_files(original: Path) -> dict[str, bytes]:
    """Every file that we add to Linux or change in it, by its path in the tree."""
    patches = "".join(patch.read_text() for patch in (_OURS / "patches").glob("*.patch"))
    with tempfile.TemporaryDirectory() as name:
        staged = shutil.copytree(_OURS / "src", Path(name, "src"))
        shutil.copy(_ABI, staged / "mm/pcc")
        for path in re.findall(r"^--- a/(\S+)", patches, re.MULTILINE):
            (staged / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original / path, staged / path)
        apply_patches(staged, release_of(original))
        return {str(f.relative_to(staged)): f.read_bytes() for f in cache.files_under(staged)}


def _patched_tree(original: Path) -> Path:
    """Brings the patched copy up to date. Only what differs is written, so make rebuilds little."""
    tree, record = original.with_name("patched"), original.with_name("changed-files")
    if not record.exists():
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(original, tree, symlinks=True, copy_function=os.link)
        record.touch()
    ours = _our_files(original)
    paths = {*record.read_text().splitlines(), *ours}
    cache.write_atomically(record, "\n".join(paths))
    for path in paths:
        target, origin = tree / path, original / path
        wanted = ours.get(path, origin.read_bytes() if origin.exists() else None)
        if wanted != (target.read_bytes() if target.exists() else None):
            # The target may be a hard link to the original, which must not change.
            target.unlink(missing_ok=True)
            if wanted is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(wanted)
    return tree


def _configure(make: process.Command, objects: Path, fragments: list[Path]) -> None:
    lines = [
        line
        for fragment in fragments
        for line in fragment.read_text().splitlines()
        if re.match(r"(# )?CONFIG_", line)
    ]
    config, stamp = objects / ".config", objects / "pccsim.stamp"
    key = cache.digest(lines, _OURS / "src/mm/pcc/Kconfig")
    if stamp.exists() and stamp.read_text() == key:
        return
    stamp.unlink(missing_ok=True)
    process.run([*make, "tinyconfig"], "configuring the kernel")
    config.write_text(config.read_text() + "\n".join(lines) + "\n")
    process.run([*make, "olddefconfig"], "configuring the kernel")
    final = set(config.read_text().splitlines())
    if lost := [line for line in lines if not line.startswith("#") and line not in final]:
        raise PccsimError(f"this kernel tree does not accept {', '.join(lost)}")
    stamp.write_text(key)


def source_tree(source: Path | None = None) -> Path:
    """An unpatched copy of `source` in the cache. The user's own tree is never written to."""
    packages.require(packages.KERNEL_TOOLS + (() if source else packages.KERNEL_SOURCE))
    origin = source or packages.KERNEL_TARBALL
    key = cache.digest(_fingerprint(origin))
    return cache.entry("linux", key, lambda folder: _unpack(origin, folder)) / "original"


def origin_of(source: Path | None) -> str:
    """Stands for the kernel's source. A bundle remembers its own, which it does not carry."""
    if source is None and BUNDLE:
        return (BUNDLE / "linux-origin").read_text()
    packages.require(() if source else packages.KERNEL_SOURCE)
    return _fingerprint(source or packages.KERNEL_TARBALL)


def provenance(vmlinux: Path, source: str | None) -> dict[str, str]:
    (release,) = re.findall(
        r"^# Linux/\S+ (\S+) Kernel", vmlinux.with_name("config").read_text(), re.M
    )
    return {
        "kernel_release": release,
        "kernel_source": str(source or "Debian's linux-source-6.12"),
        "kernel_sha256": cache.file_hash(vmlinux),
    }


def vmlinux(source: Path | None = None, *, debug: bool = False) -> Path:
    fragments = [_OURS / "config/base.config", *([_OURS / "config/debug.config"] if debug else [])]

    def build(out: Path) -> None:
        original = source_tree(source)
        objects = cache_root() / "linux-objects" / (original.parent.name + "-debug" * debug)
        with locks.locked(original.parent), progress.step("Building the guest kernel") as report:
            objects.mkdir(parents=True, exist_ok=True)
            tree = _patched_tree(original)
            make: process.Command = ["make", "-C", tree, f"O={objects}", "ARCH=x86_64"]
            make = [*make, _LINE_NUMBERS.format(tree=tree)]
            _configure(make, objects, fragments)
            process.run(
                [*make, f"-j{process.cores()}", "vmlinux", "modules"],
                "building the guest kernel",
                env=_REPRODUCIBLE,
                watch=lambda output: report(output.count("\n  CC ") / _OBJECTS[debug]),
            )
            shutil.copyfile(objects / "vmlinux", out / "vmlinux")
            process.run(["strip", "vmlinux", "-o", STRIPPED], "stripping the kernel", cwd=out)
            shutil.copyfile(objects / ".config", out / "config")
            process.run(
                [*make, "run-command", f"KBUILD_RUN_COMMAND={_KEEP_HEADERS}"],
                "keeping the kernel's headers",
                env={"PCCSIM_HEADERS": str(out / "headers")},
            )

    key = cache.digest(
        origin_of(source), _OURS / "patches", _OURS / "src", _ABI, fragments, STRIPPED
    )
    return cache.entry("kernel", key, build) / "vmlinux"
