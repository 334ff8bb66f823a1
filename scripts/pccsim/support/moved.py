"""Keeps released import paths working for the modules that now live in another folder.

A name that left its module is still imported there, marked `noqa: F401`.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each folder, and the released paths of the modules that it took in.
_FOLDERS = {
    "commands": "cli doctor tables",
    "config": "policies",
    "engines": "backtrace diagnose forecast handoff.snapshots",
    "inputs": "config.attachments graph_files graphs speccmds suites workloads",
    "runs": "baseline compare config.choices config.resolve metrics plots results runner",
    "sampling": "engines.handoff handoff.estimate handoff.points handoff.simpoint handoff.survey",
    "studies": "storage",
    "support": "cache errors eviction paths process progress textfiles",
}
_RENAMED = {"pccsim.handoff": "pccsim.sampling", "pccsim.attended": "pccsim.engines.interactive"}
MOVED = _RENAMED | {
    f"pccsim.{old}": f"pccsim.{folder}.{old.rpartition('.')[2]}"
    for folder, paths in _FOLDERS.items()
    for old in paths.split()
}


class MovedModules(MetaPathFinder, Loader):
    """An old path gives the very module that the new one gives, so the two share their classes."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
