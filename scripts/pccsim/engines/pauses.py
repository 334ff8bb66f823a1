"""Keeps a long QEMU run's latest checkpoint in the cache, so that a killed run can go on.

Every such run pauses at the same instructions, and goes on from the checkpoint in a new process.
So one that was killed does exactly what one that was not would have done.
"""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pccsim.config.settings import Config
from pccsim.engines import hardware
from pccsim.guest import system_files
from pccsim.support import cache, eviction, seals
from pccsim.support.paths import cache_root
from pccsim.support.progress import console

_KIND = "qemu-paused"
_LEAST_PERIOD = 20 * 10**9
# Saving and loading then take a few percent of the time, however large the guest is.
_INSTRUCTIONS_A_BYTE = 4
# A run adds to these files. Its other snapshot files never change, and so can be shared.
_GROWING = ("console.log", "wakeups", "snapshots/taken", "snapshots/readings")


def allowed(config: Config) -> bool:
    return config.qemu.checkpoints and os.access(cache_root(), os.W_OK)


def period(config: Config) -> int:
    """In user instructions, or 0 if the run cannot pause.

    A checkpoint does not hold a source profile, and an MMU plug-in need not save its state.
    """
    if (
        not allowed(config)
        or config.profile.sources
        or hardware.description(config)["mmu"]["plugin"]
    ):
        return 0
    usual = max(_LEAST_PERIOD, _INSTRUCTIONS_A_BYTE * (config.machine.memory or 0))
    return config.qemu.checkpoint_every or usual


def restore_files(source: Path, target: Path) -> None:
    """Gives `target` what the simulation in `source` had written, in place of its own."""
    shutil.rmtree(target / "guest/out", ignore_errors=True)
    shutil.copytree(source / "guest/out", target / "guest/out")
    if (source / "snapshots").exists():
        shutil.rmtree(target / "snapshots", ignore_errors=True)
        skipped = shutil.ignore_patterns(*(Path(name).name for name in _GROWING))
        shutil.copytree(
            source / "snapshots", target / "snapshots", copy_function=os.link, ignore=skipped
        )
    for name in _GROWING:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)


class Pauses:
    """The checkpoints of one run. They are numbered, and each replaces the one before."""

    def __init__(self, key: str) -> None:
        self._key, self._number = key, 0
        self._held: Path | None = None
        self._lease, self._scratch = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.close()
        self._scratch.close()

    def inbox(self) -> Path:
        """Where QEMU is to write. A checkpoint holds the user's inputs, so no run's folder may."""
        return Path(self._scratch.enter_context(TemporaryDirectory(".partial", dir=cache_root())))

    def _hold(self, entry: Path) -> None:
        self.discard()
        self._held = entry
        self._lease.enter_context(eviction.holding(entry))

    def latest(self) -> Path | None:
        """The furthest checkpoint of an earlier try, unless the host's files have changed."""
        entries = cache.folder_of(_KIND).glob(f"{self._key}-*[0-9]")
        for number, entry in sorted(
            ((int(e.name.split("-")[1]), e) for e in entries), reverse=True
        ):
            self._hold(entry)
            if seals.is_intact(entry) and system_files.are_unchanged(entry):
                console.print(f"Going on from checkpoint {number} of an earlier try")
                self._number = number
                return entry
        self.discard()
        return None

    def keep(self, out: Path, inbox: Path) -> Path:
        """Moves the checkpoint that the simulation in `out` has left in `inbox` into the cache."""

        def make(folder: Path) -> None:
            restore_files(out, folder)
            (folder / "checkpoint").mkdir()
            for file in inbox.iterdir():
                shutil.move(file, folder / "checkpoint")
            system_files.record(folder)

        self._number += 1
        with eviction.leasing():
            entry = cache.entry(_KIND, f"{self._key}-{self._number}", make)
            self._hold(entry)
        for left in inbox.iterdir():  # an equal run had made the entry
            left.unlink()
        return entry

    def discard(self) -> None:
        self._lease.close()
        if self._held:
            eviction.remove_if_idle(self._held)
        self._held = None
