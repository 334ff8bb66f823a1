"""Builds a Debian disk image: mmdebstrap makes a bare one, and Packer's QEMU builder fills it."""

import json
import os
import re
import shutil
import tarfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pccsim.build import debian, native, packages
from pccsim.support import cache, claims, process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES
from pccsim.support.units import GIB, MIB

_TEMPLATE = SOURCES / "disk-images/packer"
_BOOT = "linux-image-cloud-amd64,initramfs-tools,openssh-server,iproute2"
_SIZES = range(GIB, 1024 * GIB + 1)


def _bootstrap(mirror: str) -> Path:
    """Makes root.tar, its kernel and initrd, and an SSH key that works only during a build."""

    def make(out: Path) -> None:
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", "key"]
        process.run(keygen, "making a key", cwd=out)
        shutil.copyfile(_TEMPLATE / "provision-init", out / "init")
        hooks = [
            'mkdir -m 700 -p "$1/root/.ssh"',
            "upload key.pub /root/.ssh/authorized_keys",
            "upload init /sbin/provision-init",
            'chmod 755 "$1/sbin/provision-init"',
            "download /vmlinuz kernel",
            "download /initrd.img initrd",
        ]
        # The package lists stay, since an emulated apt is slow to fetch them.
        command = ["mmdebstrap", "--variant=apt", "--skip=cleanup/apt/lists", f"--include={_BOOT}"]
        command += [f"--customize-hook={hook}" for hook in hooks]
        with progress.step("Bootstrapping Debian", 120) as report:
            words = [*command, "--", debian.SUITE, "root.tar", mirror]
            process.run(words, "bootstrapping Debian", cwd=out, watch=lambda _: report(0))

    return cache.entry("debian", cache.digest(mirror, _BOOT, _TEMPLATE / "provision-init"), make)


def _packer(mirror: str) -> str:
    """Debian 13 has no Packer, but Debian 12's is one file that runs there too."""
    if packages.debian_release() == "12" or shutil.which("packer"):
        packages.require(["packer"])
        return "packer"
    unpack = partial(
        debian.unpack, uri=mirror, suites=[debian.SUITE], request=["download", "packer"]
    )
    return str(cache.entry("packer", debian.SUITE, unpack) / "usr/bin/packer")


def _stage(folder: Path, names: Sequence[str], files: dict[str, Path], setup: Path | None) -> None:
    folder.mkdir()
    (folder / "packages").write_text("\n".join(["numactl", *names]))
    (folder / "setup.sh").write_bytes(setup.read_bytes() if setup else b"")
    tools = (path for path in native.guest().iterdir() if path.name not in ("init", "boot.rom"))
    ours = {f"/usr/local/bin/pccsim-{path.name}": path for path in tools}
    ours["/usr/local/include/m5ops.h"] = SOURCES / "disk-images/include/m5ops.h"
    with tarfile.open(folder / "root.tar", "w", dereference=True) as archive:
        for place, path in (ours | files).items():
            archive.add(path, place.lstrip("/"))


def _checked(names: Sequence[str], texts: Sequence[str], setup: Path | None) -> dict[str, Path]:
    for name in names:
        if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name):
            raise PccsimError(f"--package {name!r} is not the name of a Debian package")
    files = {}
    for text in texts:
        path, colon, place = text.rpartition(":/")
        if not colon or not Path(path).exists() or ".." in Path(place).parts or not place:
            raise PccsimError(f"--file {text} must be an existing PATH, a colon, and /GUEST/PATH")
        files[f"/{place}"] = Path(path)
    if setup and not setup.is_file():
        raise PccsimError(f"--setup {setup} is not a file")
    return files


def build(
    out: Path,
    names: Sequence[str],
    texts: Sequence[str],
    setup: Path | None,
    size: int,
    mirror: str | None,
) -> None:
    """Writes `out` whole or not at all."""
    files = _checked(names, texts, setup)
    claims.check_new_file(out)
    if size not in _SIZES:
        raise PccsimError("--size must be from 1GiB to 1024GiB")
    if os.environ.get("PCCSIM_NO_INSTALL"):
        raise PccsimError("making an image downloads Debian, and PCCSIM_NO_INSTALL is set")
    mirror = mirror or debian.mirror()
    if mirror is None:
        raise PccsimError("this is not Debian 12 or 13, so name a Debian mirror with --mirror")
    packages.require(packages.IMAGE_TOOLS)
    packer, base = _packer(mirror), _bootstrap(mirror)
    with claims.new_file(out) as draft:
        work = draft.parent
        _stage(work / "staged", names, files, setup)
        # Both commands run under one fakeroot, so that the files keep their owners.
        script = 'mkdir root && tar -xf "$1" -C root && /sbin/mke2fs -q -t ext4 -d root base "$2"'
        command: process.Command = ["fakeroot", "sh", "-c", script, "sh", base / "root.tar"]
        process.run([*command, f"{size // MIB}M"], "making the file system", cwd=work)
        for part in ("kernel", "initrd", "key"):
            (work / part).symlink_to(base / part)
        variables = {part: part for part in ("base", "kernel", "initrd", "key", "staged", "output")}
        (work / "variables.json").write_text(
            json.dumps({**variables, "megabytes": f"{size // MIB}"})
        )
        command = [packer, "build", "-color=false", "-var-file=variables.json"]
        with progress.step("Packer is building the image", 180) as report:
            process.run(
                [*command, _TEMPLATE / "debian.pkr.hcl"],
                "Packer",
                cwd=work,
                env={"CHECKPOINT_DISABLE": "1", "PACKER_CONFIG_DIR": str(work)},
                watch=lambda _: report(0),
            )
        (work / "output/image").rename(draft)
