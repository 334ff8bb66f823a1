"""Collects the host's files and folders that the guest is to see, each at its path on the host."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pccsim.support.errors import PccsimError

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt")
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
_SUPPORT_FOLDERS = ("lib", "lib64", "libexec", "share")
_GUESTS_OWN = ("/host", "/proc", "/sys")
_MAX_LINKS = 40


@dataclass
class HostTree:
    folders: set[Path] = field(default_factory=set)
    """The system folders, of which the guest may use any file."""
    files: set[Path] = field(default_factory=set)
    links: dict[Path, str] = field(default_factory=dict)
    passed: set[Path] = field(default_factory=set)
    """Folders that a path enters and then leaves with `..`, which must exist in the guest too."""

    def _follow(self, path: Path) -> list[Path]:
        """Records each link on the way to a file. Returns its names, the real one last."""
        names, here, rest = [], Path("/"), list(path.parts[1:])
        followed = 0
        while rest:
            if (part := rest.pop(0)) == "..":
                self.passed.add(here)
            here = Path(os.path.normpath(here / part))
            if not rest:
                names.append(here)
            if here.is_symlink():
                if (followed := followed + 1) > _MAX_LINKS:
                    raise PccsimError(f"{path} is a loop of symbolic links")
                self.links[here] = str(here.readlink())
                here, rest = Path("/"), [*(here.parent / self.links[here]).parts[1:], *rest]
        if any(map(here.is_relative_to, _GUESTS_OWN)):
            raise PccsimError(f"{path} lies in a folder that the guest has its own use for")
        return names or [here]

    def add_folder(self, path: Path) -> None:
        if path.is_dir():
            self.folders.add(self._follow(path)[-1])

    def add_file(self, path: Path) -> None:
        self.files.add(self._follow(path)[-1])

    def add_program(self, path: Path, working_folder: Path) -> None:
        """A program in PREFIX/bin brings PREFIX, as conda and Python's environments need."""
        names = self._follow(path)
        self.files.add(names[-1])
        for name in names:
            prefix = name.parent.parent
            if name.parent.name not in _PROGRAM_FOLDERS or prefix == Path("/"):
                continue
            # These hold the user's own files too, which come only as inputs.
            mixed = (working_folder, Path.home(), Path("/tmp"), Path("/var/tmp"))
            whole = not any(folder.is_relative_to(prefix) for folder in mixed)
            for part in ("",) if whole else _SUPPORT_FOLDERS:
                self.add_folder(prefix / part)

    def _is_covered(self, path: Path) -> bool:
        return not self.folders.isdisjoint(path.parents)

    def reduced(self) -> "HostTree":
        """Leaves out whatever lies inside a system folder, since the guest sees that already."""
        return HostTree(
            {folder for folder in self.folders if not self._is_covered(folder)},
            {file for file in self.files if not self._is_covered(file)},
            {path: target for path, target in self.links.items() if not self._is_covered(path)},
            {folder for folder in self.passed if not self._is_covered(folder)},
        )
