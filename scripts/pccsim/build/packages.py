"""The Debian packages that each build step needs."""

import platform
import shutil
import subprocess
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

_INSTALLER = SOURCES / "scripts/install-packages"
KERNEL_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")

# A program on PATH, or a file, that shows that each package is there, even off Debian.
_EVIDENCE = {
    "sqlite3": "sqlite3",
    "valgrind": "valgrind",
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
    "qemu-system-x86",
    "qemu-utils",
)

OTHER_SYSTEMS = (
    "The way to run pccsim on Ubuntu, or on another system, is in a container of Debian: see "
    '"Other systems" in docs/running.md'
)

_lock = threading.Lock()


def debian_release() -> str | None:
    """Its number, or None if this is not Debian."""
    with suppress(OSError):
        if (system := platform.freedesktop_os_release())["ID"] == "debian":
            return system.get("VERSION_ID", "unstable")
    return None


def missing(packages: Iterable[str]) -> list[str]:
    def found(evidence: str) -> bool:
        return Path(evidence).exists() if "/" in evidence else bool(shutil.which(evidence))

    return sorted({name for name in packages if not found(_EVIDENCE[name])})


def off_debian(names: Iterable[str]) -> str:
    """Tells a user what to look for, where apt cannot install it."""
    each = (
        "a Linux 6.12.y tree or tarball, named by --kernel-tree"
        if name in KERNEL_SOURCE
        else f"{_EVIDENCE[name]} (Debian's {name})"
        for name in names
    )
    return f"this computer lacks {'; '.join(each)}. {OTHER_SYSTEMS}"


def can_install(names: Iterable[str]) -> bool:
    """Ubuntu has all our packages but the kernel's source."""
    lacks_source = not debian_release() and any(name in KERNEL_SOURCE for name in names)
    return bool(shutil.which("apt-get")) and not lacks_source


def require(packages: Iterable[str]) -> None:
    """Installs whichever of `packages` are missing."""
    with _lock:
        if not (names := missing(packages)):
            return
        if not can_install(names):
            raise PccsimError(off_debian(names))
        # It runs in the foreground, because sudo may ask for a password.
        if subprocess.run(["sh", _INSTALLER, *names], check=False).returncode:
            raise PccsimError(f"these Debian packages are needed and missing: {' '.join(names)}")
