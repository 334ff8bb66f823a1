"""Finds a QEMU whose plugins can read registers, or else unpacks Debian's into the cache."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from pccsim.support import cache, process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.paths import BUNDLE, cache_root, user_config
from pccsim.support.toml_files import user_path

_PROGRAM = "qemu-system-x86_64"
_OLDEST = (9, 1)
_SUITE = "bookworm-backports"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_FIX = f'Install QEMU {_OLDEST[0]}.{_OLDEST[1]} or later, or name one as qemu = "PATH" in'


@dataclass(frozen=True)
class Qemu:
    program: Path
    env: dict[str, str] = field(default_factory=dict)

    def version(self) -> tuple[int, ...]:
        """The version is empty if the program does not run."""
        try:
            output = subprocess.run(
                [self.program, "--version"],
                env={**os.environ, **self.env},
                capture_output=True,
                text=True,
                check=False,
            ).stdout
        except OSError:
            return ()
        match = re.search(r"version (\d+)\.(\d+)\.(\d+)", output)
        return tuple(map(int, match.groups())) if match else ()


def _unpacked(root: Path) -> Qemu:
    libraries = ":".join(str(root / lib / "x86_64-linux-gnu") for lib in ("usr/lib", "lib"))
    return Qemu(
        root / "usr/bin" / _PROGRAM,
        {
            "LD_LIBRARY_PATH": libraries,
            "QEMU_MODULE_DIR": str(root / "usr/lib/x86_64-linux-gnu/qemu"),
        },
    )


def debian_mirror() -> str | None:
    """The mirror that this system's apt uses for Debian 12, if it does."""
    listing = ""
    if shutil.which("apt-get"):
        query = [
            "apt-get",
            "indextargets",
            "--no-release-info",
            "--format",
            "$(RELEASE) $(REPO_URI)",
        ]
        listing = process.run(query, "asking apt for its sources")
    mirrors = re.findall(r"^bookworm (\S+)$", listing, re.MULTILINE)
    return min(mirrors, key=lambda uri: not uri.rstrip("/").endswith("/debian"), default=None)


def _download(root: Path) -> None:
    """Uses apt with lists and sources of its own, so the system's stay as they are."""
    if os.environ.get("PCCSIM_NO_INSTALL"):
        raise PccsimError(f"no usable QEMU, and PCCSIM_NO_INSTALL is set. {_FIX} {user_config()}")
    state, mirror = root / "apt", debian_mirror()
    if mirror is None:
        raise PccsimError(f"no usable QEMU, and this is not Debian 12. {_FIX} {user_config()}")
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    sources = [f"deb [signed-by={_KEYRING}] {mirror} {s} main\n" for s in ("bookworm", _SUITE)]
    (state / "sources.list").write_text("".join(sources))
    options = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
        "Debug::NoLocking": 1,
    }
    apt = ["apt-get", "-y", *(f"-o{name}={value}" for name, value in options.items())]
    fetch = ["install", "-d", "--no-install-recommends", "-t", _SUITE, "qemu-system-x86"]
    with progress.step(f"Unpacking QEMU from {_SUITE} into the cache", 40) as report:
        for words in (["update", "--error-on=any"], fetch):
            process.run([*apt, *words], "downloading QEMU", watch=lambda _: report(0))
        for package in sorted(state.glob("archives/*.deb")):
            process.run(["dpkg", "-x", package, root], f"unpacking {package.name}")
    shutil.rmtree(state)
    if _unpacked(root).version() < _OLDEST:
        raise PccsimError(f"the QEMU from {_SUITE} does not run here. {_FIX} {user_config()}")


def installed() -> Qemu | None:
    """The QEMU that a run would use, if none has to be downloaded."""
    if named := user_path("qemu"):
        if Qemu(named).version() < _OLDEST:
            raise PccsimError(f"{named} is not a recent enough QEMU. {_FIX} {user_config()}")
        return Qemu(named)
    if BUNDLE:
        return _unpacked(BUNDLE / "qemu")
    system = Qemu(Path(shutil.which(_PROGRAM) or _PROGRAM))
    candidates = (system, _unpacked(cache_root() / "qemu" / _SUITE))
    return next((qemu for qemu in candidates if qemu.version() >= _OLDEST), None)


def find() -> Qemu:
    return installed() or _unpacked(cache.entry("qemu", _SUITE, _download))
