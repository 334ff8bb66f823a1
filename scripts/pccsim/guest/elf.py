"""Checks that the guest can run a user's executable, and finds its loader and libraries."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import Segment

from pccsim.support.errors import PccsimError


@dataclass
class Needs:
    loader: str | None = None
    libraries: list[Path] = field(default_factory=list)
    """The paths are those at which the loader finds them, links and all."""


def _segments(elf: ELFFile, kind: str) -> Iterator[Segment]:
    """iter_segments() would also read every section, to make the dynamic segment."""
    for number in range(elf.num_segments()):
        at = elf["e_phoff"] + number * elf["e_phentsize"]
        if struct_parse(elf.structs.Elf_Phdr, elf.stream, at)["p_type"] == kind:
            yield elf.get_segment(number)


def _isa_levels(elf: ELFFile) -> int:
    levels = 0
    for segment in _segments(elf, "PT_NOTE"):
        for note in segment.iter_notes():  # type: ignore[attr-defined]
            if note["n_type"] == "NT_GNU_PROPERTY_TYPE_0":
                for each in note["n_desc"]:
                    if each["pr_type"] == "GNU_PROPERTY_X86_ISA_1_NEEDED":
                        levels |= each["pr_data"]
    return levels


def check(path: Path, level: int) -> str | None:
    """Refuses a file that a guest with this level of x86-64 cannot run, and returns its loader."""
    status = path.stat()
    return _check(path, level, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(1024)
def _check(path: Path, level: int, _stamp: tuple[int, ...]) -> str | None:
    try:
        with path.open("rb") as stream:
            elf = ELFFile(stream)
            if (elf["e_machine"], elf.elfclass) != ("EM_X86_64", 64):
                raise ELFError
            needed = _isa_levels(elf).bit_length()
            loaders = [segment.data().rstrip(b"\0") for segment in _segments(elf, "PT_INTERP")]
    except ELFError:
        raise PccsimError(
            f"{path} is not an x86-64 Linux executable, nor a script whose first two bytes are #!"
        ) from None
    if needed > level:
        raise PccsimError(
            f"{path} needs x86-64-v{needed}, and machine.isa is v{level}, which can be at most v3; "
            "build it with a lower -march, on a system whose libc is built so too",
            "unimplemented-instruction",
        )
    return loaders[0].decode() if loaders else None


def needs(program: Path, library_path: str, level: int) -> Needs:
    """Asks the program's own loader, which finds libraries as a run on the host would."""
    loader = check(program, level)
    if loader is None:
        return Needs()
    if not Path(loader).exists():
        raise PccsimError(f"{program} needs the loader {loader}, which this computer lacks")
    # Without the mask, glibc would pick libraries tuned for the host's processor.
    levels = ":".join(f"x86-64-v{each}" for each in range(1, level + 1))
    mask = ["--glibc-hwcaps-mask", levels] if "ld-linux" in loader else []
    command = [loader, *mask, "--list", str(program.resolve())]
    env = {"LD_LIBRARY_PATH": library_path}
    listing = subprocess.run(command, env=env, capture_output=True, check=False)
    if listing.returncode:
        cause = os.fsdecode(listing.stderr).strip()
        raise PccsimError(f"cannot find the libraries of {program}: {cause}")
    found = re.findall(
        rb"^\t(?:[^/\n]+ => )?(.*/.*) \(0x[0-9a-f]+\)$", listing.stdout, re.MULTILINE
    )
    libraries = [Path(os.fsdecode(path)).absolute() for path in found]
    for library in libraries:
        check(library, level)
    return Needs(loader, libraries)


def interpreter(program: Path) -> list[str]:
    """The words of a script's #! line. There are none if the file is not a script."""
    with program.open("rb") as stream:
        line = stream.readline(256).removesuffix(b"\n")
    if not line.startswith(b"#!"):
        return []
    if line.endswith(b"\r"):
        raise PccsimError(f"{program} has Windows line ends, so Linux cannot run it")
    words = list(map(os.fsdecode, line[2:].split()))
    if not words:
        raise PccsimError(f"{program} names no interpreter after its #!")
    return words
