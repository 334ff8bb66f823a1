"""Says which pccsim made a result: its release, its commit, and the version of its model."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from pccsim import __version__
from pccsim.support.paths import SOURCES

MODEL = 5
"""Goes up whenever a change moves the simulated figures. docs/developing.md says how."""

UNKNOWN = "unknown"
DIRTY = "-dirty"
# A copy with no repository has its commit here: an archive, a wheel or a bundle.
COMMIT_FILE = "scripts/commit"
# A new file in one of these folders can change a run, as a new policy does.
_CODE = (
    "configs/",
    "disk-images/",
    "gem5-ext/",
    "guest-kernel/",
    "model/",
    "qemu-ext/",
    "scripts/",
    "tools/",
)


def _checked_out(root: Path) -> str:
    # Naming the repository keeps git from finding another, above `root` or in the environment.
    git = ["git", "--git-dir=.git", "--work-tree=.", "--no-optional-locks"]
    status = ["status", "--porcelain=v2", "--branch", "--untracked-files=normal", "--no-renames"]
    listing = subprocess.run(
        [*git, *status, "-z", "--", ":!results"],
        cwd=root,
        env={name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        capture_output=True,
        check=True,
    )
    head, *entries = os.fsdecode(listing.stdout).split("\0")
    changed = any(e.startswith(("1 ", "u ", *(f"? {part}" for part in _CODE))) for e in entries)
    return head.removeprefix("# branch.oid ") + DIRTY * changed


def commit(root: Path = SOURCES) -> str:
    """The commit of the sources in `root`, with "-dirty" if they differ from it, or "unknown"."""
    try:
        found = _checked_out(root) if (root / ".git").exists() else (root / COMMIT_FILE).read_text()
    except (OSError, subprocess.CalledProcessError):
        return UNKNOWN
    # A new repository has no hash, and nor has the file until `git archive` fills it in.
    return found.strip() if found[:40].isalnum() else UNKNOWN


def write_commit(sources: Path) -> None:
    """Records our commit in `sources`, a copy of them that has no repository."""
    (sources / COMMIT_FILE).parent.mkdir(parents=True, exist_ok=True)
    (sources / COMMIT_FILE).write_text(commit() + "\n")


def stamp() -> dict[str, str | int]:
    """What every result records. It must never go into a cache's key."""
    return {"pccsim": __version__, "commit": commit(), "model": MODEL}


def without_commit(provenance: Mapping[str, object]) -> dict[str, object]:
    """What to compare to tell whether a run is stale, which a new commit alone never makes it."""
    return {name: value for name, value in provenance.items() if name != "commit"}


def short(commit: str) -> str:
    return re.sub(r"(?<=^\w{12})\w+", "", commit)


def sentence(made_by: Mapping[str, object]) -> str:
    """A stamp in words, for a page of results."""
    named = short(str(made_by["commit"]))
    return f"Commit `{named}` made this, with version {made_by['model']} of the model."


def stamps_in(page: str) -> list[dict[str, str | int]]:
    """Reads each such sentence back."""
    found = re.findall(r"Commit `(\S+)` made this, with version (\d+) of the model", page)
    return [{"commit": commit, "model": int(model)} for commit, model in found]
