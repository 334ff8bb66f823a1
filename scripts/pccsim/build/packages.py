"""The Debian packages that each build step needs."""

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterable
from pathlib import Path

from pccsim.support.errors import PccsimError
from pccsim.support.progress import console

KERNEL_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")

# Each package's tell-tale: a program on PATH, or a file.
_EVIDENCE = {
    "bc": "bc",
    "bison": "bison",
    "busybox-static": "/usr/share/doc/busybox-static",
    "e2fsprogs": "/sbin/mke2fs",
    "fakeroot": "fakeroot",
    "flex": "flex",
    "g++": "g++",
    "libelf-dev": "/usr/include/gelf.h",
    "linux-source-6.12": str(KERNEL_TARBALL),
    "make": "make",
    "mmdebstrap": "mmdebstrap",
    "nlohmann-json3-dev": "/usr/include/nlohmann/json.hpp",
    "openssh-client": "ssh-keygen",
    "packer": "packer",
    "patch": "patch",
    "perl": "perl",
    "qemu-system-x86": "qemu-system-x86_64",
    "qemu-utils": "qemu-img",
    "xz-utils": "xz",
}
COMPILER = ("g++",)
MODEL_LIBRARIES = ("nlohmann-json3-dev",)
KERNEL_TOOLS = ("bc", "bison", "flex", "g++", "libelf-dev", "make", "patch", "perl", "xz-utils")
KERNEL_SOURCE = ("linux-source-6.12",)
MODULE_TOOLS = ("g++", "make")
IMAGE_TOOLS = (
    "e2fsprogs",
    "fakeroot",
    "mmdebstrap",
    "openssh-client",
    "packer",
    "qemu-system-x86",
    "qemu-utils",
)

_lock = threading.Lock()


def missing(packages: Iterable[str]) -> list[str]:
    def found(evidence: str) -> bool:
        return Path(evidence).exists() if "/" in evidence else bool(shutil.which(evidence))

    return sorted({name for name in packages if not found(_EVIDENCE[name])})


def off_debian(names: Iterable[str]) -> str:
    """What to look for where there is no apt."""
    each = (
        "a Linux 6.12.y tree or tarball, named by --kernel-tree"
        if name in KERNEL_SOURCE
        else f"{_EVIDENCE[name]} (Debian's {name})"
        for name in names
    )
    return f"this computer lacks {'; '.join(each)}. A bundle from `pccsim prepare` needs none"


def require(packages: Iterable[str]) -> None:
    """Says which of `packages` are missing, and installs them."""
    with _lock:
        names = missing(packages)
        if not names:
            return
        install = ["apt-get", "install", "-y", "--no-install-recommends", *names]
        need = f"pccsim needs these Debian packages: {' '.join(names)}"
        sudo = ["sudo"] if os.geteuid() else []
        if not shutil.which("apt-get"):
            raise PccsimError(off_debian(names))
        if os.environ.get("PCCSIM_NO_INSTALL") or not all(map(shutil.which, sudo)):
            raise PccsimError(f"{need}. Install them, or their equivalents: {shlex.join(install)}")
        console.print(f"{need}. Installing them.")
        # In the foreground: sudo may ask for a password, and apt shows its own progress.
        subprocess.run([*sudo, "apt-get", "update"], stdout=2, check=False)
        if subprocess.run([*sudo, *install], stdout=2, check=False).returncode:
            raise PccsimError(f"{need}, and installing them failed. Run: {shlex.join(install)}")
