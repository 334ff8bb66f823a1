"""Parses the name of a graph file, and the keys after it that say how to read the file.

The readers themselves are in tools/graph. _FORMATS maps each suffix to one of them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pccsim.support.errors import PccsimError, unknown

_FORMATS = {
    **dict.fromkeys(("el", "txt", "csv", "tsv", "edges", "edgelist"), "el"),
    **{name: name for name in ("wel", "gr", "graph", "mtx", "sg", "wsg", "csr")},
}
# A key that lists no values takes a column's name or number.
_KEYS: dict[str, tuple[str, ...]] = {
    "format": tuple(_FORMATS),
    "from": (),
    "to": (),
    "weight": (),
    "header": ("none", "skip"),
    "undirected": ("yes", "no"),
    "bipartite": ("yes", "no"),
    "decimal": ("point", "comma"),
}


@dataclass(frozen=True)
class GraphFile:
    path: Path
    format: str
    """The graph tool's name for the format."""
    keys: Mapping[str, str]

    def __str__(self) -> str:
        return "".join([str(self.path), *(f":{key}={value}" for key, value in self.keys.items())])


def _format(path: Path, given: str | None) -> str:
    if path.is_dir():
        return "artifact"
    suffix = given or path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if suffix in _FORMATS:
        return _FORMATS[suffix]
    # KONECT names its edge lists out.NAME.
    if path.name.startswith("out."):
        return "el"
    raise PccsimError(
        f"{path}: the suffix must name the format: .{', .'.join(_FORMATS)}, perhaps with .gz; "
        "or add one to the file's name, as in :format=csv"
    )


def parse(text: str) -> GraphFile:
    """Reads PATH[:KEY=VALUE]..., in which the path may have colons of its own."""
    name = text
    keys: dict[str, str] = {}
    while not (path := Path(name).expanduser().absolute()).is_file() and not path.is_dir():
        match = re.fullmatch(r"(.+):(\w+)=([^:]+)", name)
        if not match:
            raise PccsimError(f"the graph {name!r} is not a file, kron:SCALE or uniform:SCALE")
        name = match[1]
        keys.setdefault(match[2], match[3])
    for key, value in keys.items():
        if key not in _KEYS:
            raise unknown("key of a graph file", key, _KEYS)
        if _KEYS[key] and value not in _KEYS[key]:
            raise unknown(f"value of :{key}", value, _KEYS[key])
    if ("from" in keys) != ("to" in keys):
        raise PccsimError(f"{text}: give both :from and :to")
    ordered = {key: keys[key] for key in _KEYS if key in keys}
    return GraphFile(path, _format(path, keys.get("format")), ordered)
