"""The Debian packages that each build step needs."""

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Iterable
from pathlib import Path

from pccsim.errors import PccsimError
from pccsim.progress import console

KERNEL_TARBALL = Path("/usr/src/linux-source-6.12.tar.xz")

# Each package's tell-tale: a program on PATH, or a file.
_EVIDENCE = {
    "bc": "bc",
    "bison": "bison",
    "flex": "flex",
    "g++": "g++",
    "libelf-dev": "/usr/include/gelf.h",
    "linux-source-6.12": str(KERNEL_TARBALL),
    "make": "make",
    "patch": "patch",
    "perl": "perl",
    "xz-utils": "xz",
}
COMPILER = ("g++",)
KERNEL_TOOLS = ("bc", "bison", "flex", "g++", "libelf-dev", "make", "patch", "perl", "xz-utils")
KERNEL_SOURCE = ("linux-source-6.12",)

_lock = threading.Lock()


def missing(packages: Iterable[str]) -> list[str]:
    def found(evidence: str) -> bool:
        return Path(evidence).exists() if "/" in evidence else bool(shutil.which(evidence))

    return sorted({name for name in packages if not found(_EVIDENCE[name])})


def require(packages: Iterable[str]) -> None:
    """Says which of `packages` are missing, and installs them."""
    with _lock:
        names = missing(packages)
        if not names:
            return
        install = ["apt-get", "install", "-y", "--no-install-recommends", *names]
        need = f"pccsim needs these Debian packages: {' '.join(names)}"
        sudo = ["sudo"] if os.geteuid() else []
        if os.environ.get("PCCSIM_NO_INSTALL") or not all(map(shutil.which, [*sudo, "apt-get"])):
            raise PccsimError(f"{need}. Install them, or their equivalents: {shlex.join(install)}")
        console.print(f"{need}. Installing them.")
        # In the foreground: sudo may ask for a password, and apt shows its own progress.
        subprocess.run([*sudo, "apt-get", "update"], stdout=2, check=False)
        if subprocess.run([*sudo, *install], stdout=2, check=False).returncode:
            raise PccsimError(f"{need}, and installing them failed. Run: {shlex.join(install)}")
