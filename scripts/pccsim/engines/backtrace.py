"""Gives the kernel's backtraces their source lines."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from pccsim.guest.report import read_text

_FRAME = re.compile(r"([\w.]+)\+0x([0-9a-f]+)/0x([0-9a-f]+)")


def _tool(*command: str | Path) -> list[str]:
    done = subprocess.run(command, capture_output=True, errors="replace", check=False)
    return done.stdout.splitlines()


def _places(binary: Path, frames: Iterable[tuple[str, int, int, bool]]) -> Iterable[str | None]:
    """The source line of each frame, or None if the frame is not in this binary.

    A frame is a function, an offset, the function's size, and whether it is a return address.
    """
    symbols: dict[str, list[tuple[int, str, int]]] = {}
    for line in _tool("objdump", "-t", binary):
        if match := re.fullmatch(r"([0-9a-f]+) .{6}F (\S+)\s+([0-9a-f]+) +(\S+)", line):
            symbols.setdefault(match[4], []).append(
                (int(match[1], 16), match[2], int(match[3], 16))
            )
    for name, offset, size, returns in frames:
        if name not in symbols:
            yield None
            continue
        start, section, _ = min(symbols[name], key=lambda symbol: abs(symbol[2] - size))
        within = ["-j", section] if binary.suffix == ".ko" else []
        lines = _tool("addr2line", "-i", "-e", binary, *within, hex(start + offset - returns))
        yield ", in ".join(re.sub(r" \(discr.*", "", line) for line in lines if "??" not in line)


def annotate(out: Path, binaries: Iterable[Path]) -> str | None:
    """Writes backtrace.txt, and returns the source line of the innermost frame."""
    lines = read_text(out / "console.log").splitlines()
    found = {
        n: m for n, line in enumerate(lines) if " ? " not in line and (m := _FRAME.search(line))
    }
    if not found or not shutil.which("addr2line"):
        return None
    frames = [(m[1], int(m[2], 16), int(m[3], 16), "RIP:" not in m.string) for m in found.values()]
    places: dict[int, str] = {}
    for binary in binaries:
        places |= {n: at for n, at in zip(found, _places(binary, frames), strict=True) if at}
    text = (f"{line}  {places.get(n, '')}".rstrip() for n, line in enumerate(lines))
    (out / "backtrace.txt").write_text("\n".join(list(text)[max(min(found) - 10, 0) :]) + "\n")
    return places[min(places)] if places else None
