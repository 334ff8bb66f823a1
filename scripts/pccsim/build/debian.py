"""Unpacks Debian 12's packages into a folder, for a system whose own are too old or missing."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from pccsim.support import process, progress

SUITE = "bookworm"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def mirror() -> str | None:
    """The mirror that this system's apt uses, if it is Debian 12 or 13."""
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
    mirrors = re.findall(r"^(?:bookworm|trixie|stable) (\S+)$", listing, re.MULTILINE)
    return min(mirrors, key=lambda uri: not uri.rstrip("/").endswith("/debian"), default=None)


def unpack(root: Path, uri: str, suites: Sequence[str], request: Sequence[str]) -> None:
    """Uses apt with lists and sources of its own, so the system's stay as they are.

    `request` is what apt-get is to do, and ends with the package.
    """
    state = root / "apt"
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True)
    sources = [f"deb [signed-by={_KEYRING}] {uri} {suite} main\n" for suite in suites]
    (state / "sources.list").write_text("".join(sources))
    options = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
        "Debug::NoLocking": 1,
    }
    apt = ["apt-get", "-y", *(f"-o{name}={value}" for name, value in options.items())]
    with progress.step(f"Unpacking {request[-1]} from {suites[-1]} into the cache", 40) as report:
        for words in (["update", "--error-on=any"], request):
            what = f"downloading {request[-1]}"
            process.run([*apt, *words], what, cwd=state / "archives", watch=lambda _: report(0))
        for package in sorted(state.glob("archives/*.deb")):
            process.run(["dpkg", "-x", package, root], f"unpacking {package.name}")
    shutil.rmtree(state)
