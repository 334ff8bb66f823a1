"""Graph inputs, generated once into the cache."""

import re
from dataclasses import dataclass
from pathlib import Path

from pccsim import cache, process, progress
from pccsim.build import native
from pccsim.errors import PccsimError
from pccsim.paths import SOURCES

_SCALES = range(4, 28)
_DEGREE = 16


@dataclass(frozen=True)
class Kronecker:
    scale: int

    @property
    def vertices(self) -> int:
        return 1 << self.scale

    @property
    def most_edges(self) -> int:
        """Directed edges before duplicates are dropped."""
        return 2 * _DEGREE * self.vertices

    def file(self, seed: int) -> Path:
        def generate(out: Path) -> None:
            words = [str(number) for number in (self.scale, _DEGREE, seed)]
            command: process.Command = [native.generator(), *words, out / "graph"]
            with progress.step(f"Generating kron:{self.scale}") as report:
                process.run(
                    command,
                    "generating the graph",
                    watch=lambda text: report(float((["0", *text.split("\n")[:-1]])[-1])),
                )

        sources = SOURCES / "disk-images"
        key = cache.digest(self.scale, _DEGREE, seed, sources / "tools", sources / "include")
        return cache.entry("graphs", key, generate) / "graph"


def parse(text: str) -> Kronecker:
    match = re.fullmatch(r"kron:([0-9]{1,2})", text)
    if not match or int(match[1]) not in _SCALES:
        raise PccsimError(
            f"cannot make the graph {text!r}; give kron:SCALE, "
            f"with a scale from {_SCALES[0]} to {_SCALES[-1]}"
        )
    return Kronecker(int(match[1]))
