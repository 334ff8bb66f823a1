"""Generates or converts graphs, by running the graph tool in tools/graph."""

import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from struct import unpack
from typing import IO

from pccsim.build import native
from pccsim.inputs import graph_files
from pccsim.inputs.graph_files import GraphFile
from pccsim.support import cache, claims, process, progress
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES, cache_root

_SCALES = range(4, 28)
_DEGREES = range(1, 1025)
_WRITTEN = ("sg", "wsg", "csr", "el", "wel")
_LINE_FOR_EACH_EDGE = ("el", "wel", "gr", "mtx")
_LEAST_BYTES_PER_EDGE = 12


@dataclass(frozen=True)
class Generated:
    kind: str
    scale: int
    degree: int
    grouped: bool = False

    def __str__(self) -> str:
        degree = f":{self.degree}" if self.degree != 16 else ""
        return f"{self.kind}:{self.scale}{degree}{':dbg' * self.grouped}"


Graph = Generated | GraphFile


def parse(text: str) -> Graph:
    """Reads KIND:SCALE[:DEGREE][:dbg], or PATH[:KEY=VALUE]..."""
    if re.match(r"(kron|uniform):", text):
        match = re.fullmatch(r"(\w+):([0-9]{1,2})(?::([0-9]{1,4}))?(:dbg)?", text)
        if not match or int(match[2]) not in _SCALES or int(match[3] or 16) not in _DEGREES:
            raise PccsimError(
                f"cannot make the graph {text!r}; give a scale from {_SCALES[0]} to {_SCALES[-1]}, "
                f"and perhaps a degree up to {_DEGREES[-1]}, as in kron:21 or uniform:20:8"
            )
        return Generated(match[1], int(match[2]), int(match[3] or 16), bool(match[4]))
    return graph_files.parse(text)


def _unpack(graph: GraphFile, plain: IO[bytes]) -> None:
    """Stops early if the part that it has seen shows that the graph is far too large."""
    packed_size = graph.path.stat().st_size
    lines = 0
    with graph.path.open("rb") as raw, gzip.open(raw) as packed:
        while block := packed.read(1 << 20):
            plain.write(block)
            lines += block.count(b"\n") if graph.format in _LINE_FOR_EACH_EDGE else 0
            edges = lines * packed_size // raw.tell()
            # The start may pack more tightly than the rest, so the tool decides the close cases.
            if edges * _LEAST_BYTES_PER_EDGE > 2 * process.memory():
                raise PccsimError(
                    f"{graph}: to judge by its start, it has about {edges} edges, which need "
                    f"{edges * _LEAST_BYTES_PER_EDGE >> 20}MiB of memory, and this computer has "
                    f"{process.memory() >> 20}MiB; unpack it for a closer estimate"
                )


@contextmanager
def _input(graph: Graph, seed: int) -> Iterator[tuple[str, str | Path]]:
    """Yields the tool's first two arguments, after unpacking the file if it is compressed."""
    if isinstance(graph, Generated):
        yield graph.kind, f"{graph.scale} {graph.degree} {seed}"
    elif graph.path.suffix.lower() != ".gz":
        yield graph.format, graph.path
    else:
        with tempfile.NamedTemporaryFile(dir=cache_root()) as plain:
            try:
                _unpack(graph, plain)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise PccsimError(
                    f"{graph}: offset {plain.tell()} when unpacked: {error}"
                ) from None
            plain.flush()
            yield graph.format, plain.name


def _run_tool(graph: Graph, seed: int, out_format: str, out: Path, steps: Sequence[str]) -> str:
    """Returns the tool's notes on how it read the graph, one to a line."""
    tool = native.graph_tool()
    words = [*steps, f"memory={process.memory()}"]
    if isinstance(graph, Generated):
        title = f"Generating {graph}"
        words += ["group"] * graph.grouped
    else:
        title = f"Reading {graph.path.name}"
        words += [f"{key}={value}" for key, value in graph.keys.items() if key != "format"]
    with progress.step(title) as report, _input(graph, seed) as source:

        def watch(text: str) -> None:
            report(max(map(float, re.findall(r"^([\d.]+)\n", text, re.MULTILINE)), default=0))

        try:
            command: process.Command = [tool, *source, out_format, out, *words]
            output = process.run(command, "the graph tool", watch=watch)
        except PccsimError as error:
            cause = str(error).partition("error: ")[2] or "the tool was killed; is memory short?"
            raise PccsimError(f"{graph}: {cause}") from None
    return "\n".join(re.findall(r"^note: (.*)", output, re.MULTILINE))


@lru_cache
def _show_once(graph: str, notes: str) -> None:
    for note in notes.splitlines():
        progress.console.print(f"pccsim: note: {graph}: {note}")


def _cached(graph: Graph, seed: int, out_format: str, *, weighted: bool) -> Path:
    identity = (
        [str(graph), seed]
        if isinstance(graph, Generated)
        else [graph.path, graph.format, graph.keys]
    )
    # The reader's sources are in the key, so that no older reader's conversion is reused.
    sources = [SOURCES / "tools/graph", SOURCES / "disk-images/include"]
    steps = ["weigh" if weighted else "unweigh"]

    def make(out: Path) -> None:
        (out / "notes").write_text(_run_tool(graph, seed, out_format, out / "graph", steps))

    key = cache.digest(identity, out_format, steps, sources)
    entry = cache.entry("graphs", key, make)
    _show_once(str(graph), (entry / "notes").read_text())
    return entry / "graph"


def for_guest(graph: Graph, seed: int, *, weighted: bool = False) -> Path:
    """The file that the shipped workloads read."""
    return _cached(graph, seed, "csr", weighted=weighted)


def for_gap(graph: Graph, seed: int, kind: str) -> Path:
    """The file that GAP's programs read. `kind` is sg or wsg."""
    return _cached(graph, seed, kind, weighted=kind == "wsg")


def size(graph: Graph) -> tuple[int, int]:
    """Vertices and directed edges; for a generated graph, before duplicates are dropped."""
    if isinstance(graph, Generated):
        return 1 << graph.scale, 2 * graph.degree << graph.scale
    with for_guest(graph, 0).open("rb") as stream:
        _, vertices, edges = unpack("<3Q", stream.read(24))
    return vertices, edges


def describe(graph: Graph, seed: int) -> dict[str, int]:
    with tempfile.NamedTemporaryFile("r") as file:
        _show_once(str(graph), _run_tool(graph, seed, "json", Path(file.name), []))
        description: dict[str, int] = json.load(file)
    return description


def save(graph: Graph, seed: int, out: Path, steps: Sequence[str] = ()) -> None:
    """Writes `out` whole or not at all, in the format that its suffix names."""
    out_format = out.suffix.lower()[1:]
    if out_format not in _WRITTEN:
        raise PccsimError(f"{out}: the suffix must be one of .{', .'.join(_WRITTEN)}")
    weights = {"wsg": ["weigh"], "wel": ["weigh"], "csr": []}.get(out_format, ["unweigh"])
    with claims.new_file(out) as draft:
        _show_once(str(graph), _run_tool(graph, seed, out_format, draft, [*weights, *steps]))
