"""Finds the functions and the source lines of code addresses, through binutils' addr2line."""

import linecache
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "[unknown code]"
_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/gcc/")
# Functions that only hand memory out, and the containers' functions that ask them for it.
_ALLOCATOR = re.compile(
    r"(m|c|re|z)alloc|memalign|aligned_alloc|allocate|mmap|sbrk|strdup|operator new"
    r"|^(\S+ )?(std|__gnu_cxx)::|>::(resize|reserve|push_back|emplace_back)$"
    r"|\b(?P<container>\w+)<>::(?P=container)$",
    re.IGNORECASE,
)
_LONGEST_CODE = 160


class Place(NamedTuple):
    binary: str
    """Empty if the code came from none of the host's files."""
    address: int
    """The one that it was linked at."""
    symbol: str


class Frame(NamedTuple):
    function: str
    """Empty if there is no symbol."""
    file: str
    """The source file, or else the binary."""
    line: int | None
    offset: int | None
    """The address, if there is neither a line nor a function."""

    @property
    def short_name(self) -> str:
        """The function's, with a template's arguments emptied, and without its own."""
        name, count = self.function.replace("(anonymous namespace)::", ""), 1
        while count:
            name, count = re.subn(r"<[^<>]*>", "{}", name)
        return name.partition("(")[0].replace("{}", "<>")

    @property
    def is_allocator(self) -> bool:
        return bool(_ALLOCATOR.search(self.short_name))

    @property
    def text(self) -> str:
        file, function = Path(self.file).name, self.short_name
        if self.offset is not None:
            return f"{file}+{self.offset:#x}"
        return f"{function} ({file}:{self.line})" if self.line else f"{function} ({file})"

    @property
    def code(self) -> str:
        """The line's text, if the source file is where it was compiled."""
        readable = self.line and Path(self.file).is_absolute() and Path(self.file).is_file()
        text = linecache.getline(self.file, self.line or 0) if readable else ""
        return " ".join(text.split())[:_LONGEST_CODE]


def _lines(binary: str, addresses: Sequence[int]) -> list[list[Frame]]:
    """For each address, the functions that were inlined there, the innermost first."""
    done = subprocess.run(
        ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", "--exe", binary],
        # The first time, it calls a static function that was inlined in C++ by its caller's name.
        input="".join(f"{address:x}\n" * 2 for address in addresses).encode(),
        capture_output=True,
        env={**os.environ, "DEBUGINFOD_URLS": "", "LC_ALL": "C"},
        check=False,
    )
    found: list[list[Frame]] = [[] for _ in addresses]
    answers = re.split(r"(?m)^0x[0-9a-f]+\n", os.fsdecode(done.stdout))[2::2]
    for frames, answer in zip(found, answers, strict=False):
        for function, file, line in re.findall(r"(?m)^(.*)\n(.*):(\d+|\?).*\n", answer):
            if line.isdigit() and int(line):
                frames.append(Frame(function, os.path.normpath(file), int(line), None))
    return found


def frames_of(places: Iterable[Place]) -> dict[Place, list[Frame]]:
    by_binary: dict[str, list[Place]] = {}
    for place in set(places):
        by_binary.setdefault(place.binary, []).append(place)
    found = {}
    for binary, own in by_binary.items():
        lines = _lines(binary, [place.address for place in own]) if binary else [[] for _ in own]
        for place, frames in zip(own, lines, strict=True):
            offset = None if place.symbol else place.address
            found[place] = frames or [Frame(place.symbol, binary or UNKNOWN, None, offset)]
    return found


def own_frame(inlined: Sequence[Frame]) -> Frame:
    """Code that was inlined from a system header counts for the line that used it."""
    return next((f for f in inlined if not f.file.startswith(_SYSTEM_HEADERS)), inlined[-1])


def past_allocators(stack: Sequence[Frame]) -> Sequence[Frame]:
    """A stripped library has no name for a wrapper's static helper, so its caller's decides."""
    for number, frame in enumerate(stack[:-1]):
        if not (frame if frame.function else stack[number + 1]).is_allocator:
            return stack[number:]
    return stack[-1:]
