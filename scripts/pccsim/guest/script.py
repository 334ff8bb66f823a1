"""A job, which is the scripts that the guest's init carries out, and the paths that they use.

A script is a list of commands, each a list of words. disk-images/init/script.c defines them.
"""

from dataclasses import dataclass, field
from pathlib import Path

DRIVER = "/sys/kernel/mm/pcc/"
THP = "/sys/kernel/mm/transparent_hugepage/"
BLOCKS = "/proc/pcc_blocks"
VMSTAT = "/proc/vmstat"
FILLER = "job/filler"
"""A file for the guest to read. It is all holes, so it takes no room on the host."""

Script = list[list[str]]


@dataclass
class Job:
    load: Script = field(default_factory=list)
    """Runs after boot, and starts the workloads."""
    begin: Script = field(default_factory=list)
    """Runs while the workloads are held at the start of the region of interest."""
    resume: Script = field(default_factory=list)
    """Runs in place of `begin` for each later pair of work markers."""
    end: Script = field(default_factory=list)
    """Runs while the workloads are held at its end, or at each end marker."""
    finish: Script = field(default_factory=list)
    """Runs after the workloads exit."""
    files: dict[str, Path] = field(default_factory=dict)
    late_files: dict[str, Path] = field(default_factory=dict)
    """Files that loading does not read, so that changing one needs no new checkpoint."""
    system_folders: list[str] = field(default_factory=list)
    """These are too large to hash, so guest/system_files.py tracks what the guest uses of them."""
    policy_runs_in_load: bool = False
    age: Script = field(default_factory=list)
    """Runs before `load` is read, and is the same under every policy."""
    filler_bytes: int = 0
    watched: list[str] = field(default_factory=list)
    """More files to read at each end of the region of interest."""


def write(path: str, value: object) -> list[str]:
    return ["write", path, str(value)]
